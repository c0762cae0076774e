"""A `Model` written out as a PyMC model."""

import math
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression

from bayesreg.data.rows import Rows
from bayesreg.data.squares import reduce_squares, working_means
from bayesreg.engines.pymc.linker import graph_lock, link
from bayesreg.model import Model
from bayesreg.support.arrays import Floats, Indices, Tensor


@dataclass(frozen=True)
class Written:
    """A PyMC model, and the parts of it that the engines need.

    The free variables are `theta` and `theta_free`, the penalised and unpenalised coefficients of
    the working columns; `alpha`, their intercept; and those behind `scalars` and `scale`.

    Attributes
    ----------
    scalars : dict
        Those of "sigma", "tau", "slab" and "shape" that are unknown. With several terms, "tau" is
        a vector.
    scale : TensorVariable or None
        The prior scale of each element of `theta`.
    """

    pymc: pm.Model
    scalars: dict[str, Tensor]
    scale: Tensor

    @property
    def coefficients(self) -> dict[str, Tensor]:
        """The value variables of those of theta, theta_free and alpha that exist, in that order."""
        values = {value.name: value for value in self.pymc.value_vars}
        return {name: values[name] for name in ("theta", "theta_free", "alpha") if name in values}

    def start(self, sigma: float) -> dict[Tensor, Floats]:
        """Return a typical unconstrained value for each value variable but the coefficients'."""
        pymc = self.pymc
        others = [rv for rv in pymc.free_RVs if rv.name not in self.coefficients]
        points = make_initial_point_expression(
            free_rvs=others,
            rvs_to_transforms=pymc.rvs_to_transforms,
            initval_strategies={self.scalars.get("sigma"): np.float64(sigma)},
            return_transformed=True,
        )
        return dict(zip(map(pymc.rvs_to_values.get, others), link([], points)(), strict=True))


def assemble(model: Model, coefficients: Floats) -> tuple[Floats, Floats]:
    """Turn [theta, theta_free, alpha], on the last axis, into the working β and intercept."""
    beta = coefficients[..., _positions(model)]
    intercept = coefficients[..., -1] if model.problem.fit_intercept else np.zeros(beta.shape[:-1])
    return np.ascontiguousarray(beta), intercept


def _positions(model: Model) -> Indices:
    """Return the place of each working column in [theta, theta_free]."""
    return np.argsort(np.argsort(~model.problem.penalised, kind="stable"))


def build_model(model: Model) -> pm.Model:
    """Return the model as PyMC, with `beta` and `intercept` in the user's units."""
    with graph_lock:
        return write(
            model, summarise=not isinstance(model.problem.source, Rows), centred=False
        ).pymc


def write(model: Model, summarise: bool, centred: bool = True) -> Written:
    """Write the model.

    With `summarise`, a Gaussian model sees its rows only through their RSS. Unless `centred`, the
    prior may make `theta` a function of other free variables.
    """
    problem, prior, likelihood = model.problem, model.prior, model.likelihood
    with pm.Model(coords={"feature": problem.names}, model=None) as pymc:
        sigma = _noise_scale(model)
        scalars = {"sigma": sigma} if model.sigma is None else {}
        theta = scale = None
        if model.is_penalised:
            tau = _prior_scales(model, sigma, scalars)
            density = prior.pymc_density("theta", sigma, tau, model.context)
            if density.slab is not None:
                scalars["slab"] = density.slab
            theta = (density._replace(standardised=None) if centred else density).register("theta")
            scale = pt.as_tensor(density.scale)
        beta = _all_coefficients(model, theta)
        alpha = pm.Flat("alpha") if problem.fit_intercept else np.float64(0.0)
        if likelihood.fixed_shape is None:
            assert likelihood.shape_prior is not None
            shape = scalars["shape"] = likelihood.shape_prior.to_pymc(str(likelihood.shape_name))
        else:
            shape = np.float64(likelihood.fixed_shape)
        if summarise and likelihood.quadratic:
            _observe_squares(model, beta, alpha, sigma)
        else:
            _observe_rows(model, beta, alpha, sigma, shape)
        _add_user_units(model, beta, alpha)
    return Written(pymc, scalars, scale)


def _prior_scales(model: Model, sigma: Tensor, scalars: dict[str, Tensor]) -> Tensor:
    """Add each term's τ to the model and to `scalars`, and return that of each penalised column."""
    prior, terms = model.prior, model.terms
    if model.hyperprior is None:
        return prior.pymc_tau("tau", sigma, model.context)
    names = ["tau"] * (terms[0].category is None)
    names += [f"category_tau_{k}" for k in range(len(model.scaled_categories))]
    taus = [
        term.hyperprior.to_pymc(name)
        for term, name in zip(terms, names, strict=True)
        if term.hyperprior
    ]
    if count := len(model.scaled_categories):
        pm.modelcontext(None).add_coord("category", model.scaled_categories)
        pm.Deterministic("category_tau", pt.stack(taus[-count:]), dims="category")
    if (lam := prior.lam_from(taus[0], sigma, model.context)) is not None:
        pm.Deterministic("lam", lam * model.weight_unit)
    scalars["tau"] = taus[0] if len(taus) == 1 else pt.stack(taus)
    return taus[0] if len(taus) == 1 else scalars["tau"][model.term_of_column]


def _noise_scale(model: Model) -> Tensor:
    if model.sigma is not None:
        return np.float64(model.sigma)
    sigma = pm.HalfFlat("sigma")
    pm.Potential("sigma_prior", -pt.log(sigma) - np.float64(model.noise_floor / 2) / sigma**2)
    return sigma


def _all_coefficients(model: Model, theta: Tensor) -> Tensor:
    """Add the unpenalised coefficients, and return all of them in the working columns' order."""
    penalised = model.problem.penalised
    if penalised.all():
        return theta if model.is_penalised else pt.zeros(0)
    free = pm.Flat("theta_free", shape=int(np.sum(~penalised)))
    if theta is None:
        return free
    return pt.concatenate([theta, free])[_positions(model)]


def _times(x: Floats, beta: Tensor) -> Tensor:
    # If no column varies, a product with nothing makes PyTensor's rewrites log a traceback.
    return pt.dot(x, beta) if x.size else pt.as_tensor(np.zeros(x.shape[:-1]))


def _observe_rows(model: Model, beta: Tensor, alpha: Tensor, sigma: Tensor, shape: Tensor) -> None:
    rows = model.problem.rows
    eta = alpha + _times(model.problem.matrix(), beta)
    if rows.offset is not None:
        eta += rows.offset
    distribution = model.likelihood.pymc_distribution(eta, sigma, shape)
    if rows.weights is None:
        pm.modelcontext(None).register_rv(distribution, "y", observed=rows.y)
    else:
        y = rows.y.astype(distribution.dtype)
        pm.Potential("y", pt.sum(rows.weights * pm.logp(distribution, y)))


def _observe_squares(model: Model, beta: Tensor, alpha: Tensor, sigma: Tensor) -> None:
    problem = model.problem
    squares, n = reduce_squares(problem), np.float64(problem.n)
    rss = pt.sum((squares.target - _times(squares.root, beta)) ** 2) + np.float64(squares.rest)
    if problem.fit_intercept:
        column_means, response_mean = working_means(problem)
        rss += n * (alpha - np.float64(response_mean) + _times(column_means, beta)) ** 2
    pm.Potential("y", -rss / (2 * sigma**2) - n * (pt.log(sigma) + math.log(2 * math.pi) / 2))


def _add_user_units(model: Model, beta: Tensor, alpha: Tensor) -> None:
    problem = model.problem
    slopes = beta / problem.scale
    if problem.fit_intercept:
        pm.Deterministic("intercept", alpha - _times(problem.centre, slopes))
    if problem.p < len(problem.names):
        slopes = pt.zeros(len(problem.names))[problem.kept].set(slopes)
    pm.Deterministic("beta", slopes, dims="feature")
