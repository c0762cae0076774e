"""Keeping the levels that have very few rows out of a page, which may travel far."""

from collections.abc import Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
from markupsafe import Markup

from bayesreg.results.contrasts import Contrasts
from bayesreg.results.outline import LEAST_LEVEL_ROWS
from bayesreg.results.record import Fit
from bayesreg.support.text import count

_INDICATOR = "a rare indicator"


def rare_note(fit: Fit) -> str:
    """Say how many levels are left out, if any are."""
    levels = fit.outline.rare_levels
    return (
        f"{count(levels, 'level')} with fewer than {LEAST_LEVEL_ROWS} rows "
        f"{'is' if levels == 1 else 'are'} left out, since the effect of such a level can give "
        "away one person's response. The model uses every level, and summary() lists them all."
    ) * bool(levels)


def input_labels(fit: Fit) -> dict[str, str]:
    """Return what a page calls each input. A rare indicator's own name is that of its level."""
    encoder = fit.data.encoder
    rare = {fit.names[j] for j in np.flatnonzero(fit.outline.rare)} - encoder.categories.keys()
    return {name: _INDICATOR if name in rare else name for name in encoder.inputs}


def concealed[T](content: T, fits: Iterable[Fit]) -> T:
    """Return a page, or any part of one, with no rare level named in its text.

    Tables and figures leave such levels out. This catches the warnings and notes that name them.
    """
    masks = {}
    for fit in fits:
        encoder = fit.data.encoder
        for j in np.flatnonzero(fit.outline.rare):
            if (column := encoder.inputs[encoder.groups[j]]) in encoder.categories:
                # A message quotes a name with `repr`, which may escape some of its characters.
                for name in (fit.names[j], repr(fit.names[j])[1:-1]):
                    masks[name] = f"{column}[a rare level]"
            else:
                masks[repr(column)] = _INDICATOR
        contrasts = Contrasts.of(encoder)
        # The levels of an unpenalised category have other names than its coefficients.
        for j in np.flatnonzero(fit.outline.effect_rare):
            if (column := encoder.inputs[contrasts.inputs[j]]) in encoder.categories:
                masks[contrasts.names[j]] = f"{column}[a rare level]"
    return _masked(content, masks) if masks else content


def _masked(value: Any, masks: dict[str, str]) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        for name, mask in masks.items():
            value = value.replace(name, mask)
    elif isinstance(value, list | tuple):
        return [_masked(item, masks) for item in value]
    elif is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: _masked(getattr(value, field.name), masks) for field in fields(value)}
        return replace(value, **parts)
    return value
