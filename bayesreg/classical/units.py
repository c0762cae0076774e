"""The penalty in the units of scikit-learn and of glmnet."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.errors import check_choice, check_positive, listing, warn
from bayesreg.support.arrays import Floats

LIBRARIES = ("bayesreg", "sklearn", "glmnet")
_FIXED_RATIOS = {"lasso": 1.0, "ridge": 0.0}


def convert_penalty(
    value: ArrayLike | Mapping[str, Any],
    *,
    n: float,
    source: str = "bayesreg",
    target: str = "bayesreg",
    prior: str = "lasso",
    likelihood: str = "gaussian",
    l1_ratio: float = 0.5,
    y_scale: float | None = None,
    standardize: bool = True,
) -> dict[str, Any]:
    """Convert a penalty between `lam`, scikit-learn's `alpha` and glmnet's `lambda`.

    The libraries must see the same columns. scikit-learn never standardises, so give it the
    output of `StandardScaler`, or fit here with ``standardize=False``.

    Parameters
    ----------
    value : float, array_like or dict
        The penalty in the source's units. scikit-learn's logistic regression has two, so name
        the one you have: ``{"alpha": 0.5}`` or ``{"C": 2.0}``. A bare number is taken for `C`
        there, with a warning.
    n : float
        The number of rows, or the sum of their weights as given.
    source, target : {"bayesreg", "sklearn", "glmnet"}
    prior : {"lasso", "ridge", "elastic_net"}
    likelihood : {"gaussian", "logistic", "poisson"}
    l1_ratio : float, default 0.5
        The elastic net's mix in the source's units. glmnet calls it `alpha`.
    y_scale : float, optional
        The weighted standard deviation of y − offset, with ddof 0. Gaussian models need it for
        glmnet's ridge and elastic net, and for the elastic net here when `standardize` is true.
    standardize : bool, default True
        The option of the fit here.

    Returns
    -------
    dict
        The target's arguments by name. The elastic net's mix is among them, since it can change.

    Examples
    --------
    >>> import bayesreg as br
    >>> br.convert_penalty(10.0, n=100, target="sklearn")
    {'alpha': 0.05}
    >>> br.convert_penalty({"C": 2}, n=100, source="sklearn", prior="ridge", likelihood="logistic")
    {'lam': 0.5}
    """
    check_choice("source", source, LIBRARIES)
    check_choice("target", target, LIBRARIES)
    check_choice("prior", prior, [*_FIXED_RATIOS, "elastic_net"])
    check_choice("likelihood", likelihood, ["gaussian", "logistic", "poisson"])
    values = _strength(value, has_c=source == "sklearn" and likelihood == "logistic")
    positives = ("n", n), ("y_scale", y_scale), ("value", values.min()), ("value", values.max())
    for name, number in positives:
        check_positive(name, number)
    if not 0 <= l1_ratio <= 1:
        raise ValueError(f"l1_ratio must lie between 0 and 1, not {l1_ratio!r}.")
    if source == target:
        raise ValueError("Give source= or target=, such as target='sklearn': both are the same.")

    facts = n, prior, likelihood, y_scale, standardize
    (from_l1, from_l2), (to_l1, to_l2) = _weights(source, *facts), _weights(target, *facts)
    ratio = _FIXED_RATIOS.get(prior, l1_ratio)
    l1, l2 = ratio * from_l1 / to_l1, (1 - ratio) * from_l2 / to_l2
    converted = (l1 + l2) * values

    name = {"sklearn": "alpha", "glmnet": "lambda"}.get(target, "lam")
    arguments = {name: converted if converted.ndim else float(converted)}
    # scikit-learn has a class for each Gaussian penalty, and one for all of another likelihood's.
    by_ratio = target == "glmnet" or (target == "sklearn" and likelihood != "gaussian")
    if prior == "elastic_net" or by_ratio:
        arguments["alpha" if target == "glmnet" else "l1_ratio"] = l1 / (l1 + l2)
    return arguments


def _strength(value: ArrayLike | Mapping[str, Any], has_c: bool) -> Floats:
    """Return the source's penalty, in a unit that grows with the shrinkage."""
    if not has_c:
        if isinstance(value, Mapping):
            raise ValueError("Give the penalty as a number: it has only one unit in this source.")
        return np.asarray(value, dtype=float)
    if not isinstance(value, Mapping):
        warn("The penalty is taken for C. Say which it is: {'C': …} or {'alpha': …}.", UserWarning)
        value = {"C": value}
    if len(names := value.keys() & {"alpha", "C"}) != 1:
        raise ValueError(f"Name the penalty as 'alpha' or as 'C', not {listing(value)}.")
    with np.errstate(divide="ignore"):
        return np.asarray(value[min(names)], dtype=float) ** (-1 if "C" in names else 1)


def _weights(
    library: str, n: float, prior: str, likelihood: str, y_scale: float | None, standardize: bool
) -> tuple[float, float]:
    """Return (a, b), where the objective is deviance + strength · Σ (ρa|β| + (1 − ρ)bβ²)."""
    gaussian = likelihood == "gaussian"

    def scale_if(needed: bool) -> float:
        if not (needed and gaussian):
            return 1.0
        if y_scale is None:
            raise ValueError(
                f"The {prior} penalty of {library} depends on y_scale=, the weighted standard "
                "deviation of y − offset."
            )
        return y_scale

    if library == "bayesreg":
        return (scale_if(standardize), 0.5) if prior == "elastic_net" else (1.0, 1.0)
    if library == "glmnet":
        # It standardises y, and converts its λ back as is right for the lasso alone.
        return 2 * n, n / scale_if(prior != "lasso")
    sums_the_loss = likelihood == "logistic" or (gaussian and prior == "ridge")
    return (2.0, 1.0) if sums_the_loss else (2 * n, n)
