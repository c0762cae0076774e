"""Turning a saved fit back into an estimator."""

from dataclasses import fields
from os import PathLike
from typing import TYPE_CHECKING, Any

from sklearn.base import clone

from bayesreg.data.rows import Rows
from bayesreg.data.splitters import as_option
from bayesreg.estimators.base import SETTINGS
from bayesreg.estimators.classifier import BayesianClassifier
from bayesreg.estimators.regressor import BayesianRegressor
from bayesreg.model import Specification

if TYPE_CHECKING:
    from bayesreg.evaluation.selection import Selection

_MODEL_OPTIONS = [field.name for field in fields(Specification)]


def load(path: str | PathLike[str]) -> BayesianRegressor | BayesianClassifier:
    """Read a fit that `save` wrote. No code from the file is run.

    Returns
    -------
    BayesianRegressor or BayesianClassifier
        Fitted, and with the options that repeat the fit: `random_state` is the seed that it used.
        It has the training rows only if it was saved with ``data=True``, and the same goes
        for the groups and for any `folds` but a number.
    """
    from bayesreg.results import storage

    fit, selection = storage.load(path, _restore_selection)
    options = {name: getattr(fit.specification, name) for name in _MODEL_OPTIONS}
    options |= {name: getattr(fit.settings, name) for name in SETTINGS}
    for name in ("prior", "likelihood"):
        part = options[name]
        options[name] = part.name if part.get_params() == type(part)().get_params() else clone(part)
    rows, options["folds"] = fit.data.source, fit.settings.folds
    if isinstance(rows, Rows) and rows.folds is not None:
        options["folds"] = as_option(rows.folds, fit.data.weightless)
    estimator = (BayesianClassifier if fit.data.classes else BayesianRegressor)(
        **options,
        penalty_factor=fit.data.encoder.penalty_factor(fit.data.factor),
        weight_kind=fit.weight_option,
        random_state=fit.settings.seed,
    )
    return estimator._adopt(fit, selection)


def _restore_selection(state: dict[str, Any]) -> "Selection":
    from bayesreg.evaluation.selection import Selection

    return Selection.from_state(state)
