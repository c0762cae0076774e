"""A fit as a tree of plain values and arrays, and back.

The keys here, and the fields of the records that are written whole, are the file format. A file
that was saved once must load for good: the files in `tests/storage` hold them to that.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse

from bayesreg.data.intake import Dataset
from bayesreg.data.reduced import Reduced
from bayesreg.data.rows import Rows
from bayesreg.data.tables import Encoder
from bayesreg.engines.settings import Settings
from bayesreg.likelihoods import LIKELIHOODS, Likelihood, as_likelihood
from bayesreg.model import Specification
from bayesreg.model.estimates import Mode, Posterior
from bayesreg.priors import PRIORS, Prior, as_prior
from bayesreg.priors.hyperpriors import Hyperprior
from bayesreg.results.outline import Outline
from bayesreg.results.record import Fit
from bayesreg.results.storage.container import Variable
from bayesreg.results.withheld import Withheld
from bayesreg.support.text import visible

type State = dict[str, Any]

_DRAW = ("chain", "draw")
_PLAIN = ("sigma", "lam", "misfits", "dropped", "weight_option")


def fit_to_state(fit: Fit) -> State:
    """Describe a fit."""
    specification, estimate = fit.specification, fit.estimate
    return {
        "specification": _fields(specification)
        | {
            "prior": _component_to_state(specification.prior, PRIORS),
            "likelihood": _component_to_state(specification.likelihood, LIKELIHOODS),
        },
        "settings": _fields(fit.settings),
        "data": _data_to_state(fit),
        "mode": _mode_to_state(estimate) if isinstance(estimate, Mode) else None,
        "posterior": None if isinstance(estimate, Mode) else _posterior_to_state(estimate),
    } | {name: getattr(fit, name) for name in _PLAIN}


def fit_from_state(state: State) -> Fit:
    """Invert `fit_to_state`."""
    described = state["specification"]
    components = {
        "prior": as_prior(_component_from_state(described["prior"], PRIORS)),
        "likelihood": as_likelihood(_component_from_state(described["likelihood"], LIKELIHOODS)),
    }
    return Fit(
        Specification(**described | components),
        Settings(**state["settings"]),
        _data_from_state(state["data"]),
        Mode(**state["mode"]) if state["mode"] else Posterior(**state["posterior"]),
        **{name: state[name] for name in _PLAIN},
    )


def coordinates(fit: Fit) -> list[Variable]:
    """Return the labels that ArviZ shows. Loading takes the exact names from the encoder."""
    names = _visible(fit.names)
    if isinstance(fit.estimate, Mode):
        return [Variable("mode/feature", ("feature",), names)]
    groups = ["posterior", "sample_stats"] if fit.estimate.stats else ["posterior"]
    counters = [
        Variable(f"{group}/{dim}", (dim,), np.arange(size))
        for group in groups
        for dim, size in zip(_DRAW, fit.estimate.beta.shape, strict=False)
    ]
    labels = {"feature": names, "category": _visible(fit.estimate.categories)}
    return counters + [Variable(f"posterior/{k}", (k,), v) for k, v in labels.items() if len(v)]


def _visible(names: tuple[str, ...]) -> np.ndarray:
    return np.array([visible(name) for name in names], dtype=object)


def _fields(record: Any) -> State:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def _hyperpriors(base: Any = Hyperprior) -> dict[str, type]:
    found = {base.__name__: base} if hasattr(base, "__dataclass_fields__") else {}
    for kind in base.__subclasses__():
        found |= _hyperpriors(kind)
    return found


def _component_to_state(
    component: Prior | Likelihood | Hyperprior, registry: Mapping[str, type]
) -> State:
    """Describe a prior, likelihood or hyperprior by its registered name and its parameters."""
    name = getattr(component, "name", type(component).__name__)
    if registry.get(name) is not type(component):
        raise ValueError(
            f"Cannot save a {type(component).__name__}, which could not be found again on loading. "
            "A prior or likelihood needs a `name` of its own, and a hyperprior must be a dataclass."
        )
    is_record = isinstance(component, Hyperprior)
    parameters = _fields(component) if is_record else component.get_params(deep=False)  # type: ignore[union-attr]
    nested = {k: v for k, v in parameters.items() if isinstance(v, Hyperprior)}
    return {
        "name": name,
        "parameters": {k: v for k, v in parameters.items() if k not in nested},
        "hyperpriors": {k: _component_to_state(v, _hyperpriors()) for k, v in nested.items()},
    }


def _component_from_state(state: State, registry: Mapping[str, type]) -> Any:
    if state["name"] not in registry:
        raise ValueError(
            f"The saved fit uses {state['name']!r}, which is not defined here. Import the module "
            "that defines it before loading, or upgrade bayesreg."
        )
    nested = {k: _component_from_state(v, _hyperpriors()) for k, v in state["hyperpriors"].items()}
    return registry[state["name"]](**state["parameters"], **nested)


def _mode_to_state(mode: Mode) -> State:
    return _fields(mode) | {"beta": Variable("mode/beta", ("feature",), mode.beta)}


def _posterior_to_state(posterior: Posterior) -> State:
    arrays = {
        name: Variable(f"posterior/{name}", dims, np.asarray(draws))
        for name, (dims, draws) in posterior.arrays.items()
    }
    stats = {
        name: Variable(f"sample_stats/{name}", _DRAW, np.asarray(values))
        for name, values in posterior.stats.items()
    }
    return _fields(posterior) | {"beta": arrays.pop("beta"), "scalars": arrays, "stats": stats}


def _data_to_state(fit: Fit) -> State:
    data, source, rows = fit.data, fit.data.source, fit.data.rows
    withheld = None
    if isinstance(rows, Withheld):
        withheld = _fields(rows) | {"outline": _fields(rows.outline)}
    return _fields(data) | {
        "source": source.to_state() if isinstance(source, Reduced) else None,
        "rows": None if withheld else _rows_to_state(rows, fit.observed),
        "withheld": withheld,
        "encoder": data.encoder.to_state(),
    }


def _data_from_state(state: State) -> Dataset:
    rows: Rows | Withheld
    if withheld := state.pop("withheld"):
        rows = Withheld(**withheld | {"outline": Outline(**withheld["outline"])})
    else:
        rows = _rows_from_state(state["rows"])
    source = rows if state["source"] is None else Reduced.from_state(state["source"])
    encoder = Encoder.from_state(state["encoder"])
    restored: State = {"source": source, "rows": rows, "encoder": encoder}
    return Dataset(**state | restored)


def _rows_to_state(rows: Rows, observed: np.ndarray) -> State:
    x = rows.x
    return _fields(rows) | {
        "x": {"data": x.data, "indices": x.indices, "indptr": x.indptr, "shape": x.shape}
        if rows.is_sparse
        else Variable("constant_data/x", ("row", "feature"), x),
        "y": Variable("observed_data/y", ("row",), observed),
    }


def _rows_from_state(state: State) -> Rows:
    x = state["x"]
    if isinstance(x, dict):
        x = sparse.csc_array((x["data"], x["indices"], x["indptr"]), x["shape"])
        x.check_format(full_check=True)
    restored: State = {"x": x, "y": np.asarray(state["y"], dtype=float)}
    return Rows(**state | restored)
