"""A fully specified model: data, prior and likelihood, with every default resolved."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesreg.data.intake import Dataset
from bayesreg.data.problem import Problem
from bayesreg.data.rows import Rows
from bayesreg.errors import check_positive
from bayesreg.likelihoods import Likelihood
from bayesreg.model.estimates import Mode, Posterior
from bayesreg.model.terms import Term, part_of, split_terms, term_order
from bayesreg.priors import Context, Prior
from bayesreg.priors.hyperpriors import Hyperprior
from bayesreg.support.arrays import Floats, Indices, Mask

NOISE_FLOOR = 1e-12
"""ε in p(σ) ∝ exp(−ε · var(y) / 2σ²) / σ, which keeps the posterior of a perfect fit proper."""


@dataclass(frozen=True)
class Specification:
    """The options that define a model, apart from the data. The estimators describe them."""

    prior: Prior
    likelihood: Likelihood
    sigma: float | None = None
    fit_intercept: bool = True
    standardize: bool = True

    def __post_init__(self) -> None:
        check_positive("sigma", self.sigma)
        if self.sigma is not None and not self.likelihood.has_sigma:
            raise ValueError(f"The {self.likelihood.name} likelihood has no sigma to fix.")

    def bind(self, data: Dataset) -> "Model":
        """Return the model of these data. `propriety.check_model` says whether it can be fitted."""
        self.likelihood.check_response(data.rows.y)
        problem = Problem.build(
            data.source,
            data.encoder.names,
            data.factor * self.prior.penalises,
            fit_intercept=self.fit_intercept,
            standardize=self.standardize,
            products=self.likelihood.quadratic,
            categories=data.encoder.category_terms,
        )
        if self.likelihood.has_sigma and self.likelihood.link_name != "identity":
            spread = self.likelihood.spread(problem.rows)
            problem = replace(problem, response_scale=spread).with_moments(problem.moments)
        sigma = self.sigma if self.likelihood.has_sigma else 1.0
        prior, unit = self.prior, data.weight_unit
        if prior.lam is not None and unit != 1:
            prior = prior.with_lam(prior.lam / unit)
        return Model(problem, prior, self.likelihood, sigma and float(sigma), unit)


@dataclass(frozen=True)
class Model:
    """A posterior density over the working coefficients, the intercept, σ, τ and a shape.

    Attributes
    ----------
    sigma : float or None
        The noise scale, or None if it is unknown. It is 1 for a likelihood that has none.
    weight_unit : float
        What the user's weights were divided by. A λ in here is the user's λ divided by it too.
    """

    problem: Problem
    prior: Prior
    likelihood: Likelihood
    sigma: float | None
    weight_unit: float = 1.0

    @cached_property
    def context(self) -> Context:
        """What the prior is told. Its arrays cover the penalised working columns only."""
        problem, likelihood = self.problem, self.likelihood
        in_units_of_y = likelihood.link_name == "identity"
        scaled = problem.standardize and in_units_of_y and problem.response_scale > 0
        rows = None if likelihood.has_sigma else problem.rows
        spreads = np.where(problem.category, 1.0, problem.variances)[problem.penalised]
        return Context(
            n=problem.n,
            factor=problem.factor[problem.penalised],
            variances=problem.variances[problem.penalised],
            response_scale=problem.response_scale if scaled else 1.0,
            has_sigma=likelihood.has_sigma,
            pseudo_sigma=likelihood.pseudo_sigma(rows.y, rows.w, rows.shift) if rows else 1.0,
            free=int(problem.fit_intercept + np.count_nonzero(~problem.penalised)),
            narrowest=float(np.sqrt(min(spreads, default=1.0))),
        )

    @property
    def is_penalised(self) -> bool:
        """Whether any column is penalised. If none is, the prior plays no part."""
        return len(self.context.factor) > 0

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        """The penalised columns, by the scale that they share. A fixed τ is shared by all."""
        if not self.is_penalised:
            return ()
        is_fixed = self.prior.lam is not None or not isinstance(self.prior.tau, Hyperprior | None)
        if is_fixed or not self.problem.category.any():
            columns = np.arange(len(self.context.factor))
            return (Term(None, columns, self.context, self.prior.hyperprior(self.context)),)
        return split_terms(self.problem, self.prior, self.context)

    @property
    def hyperprior(self) -> Hyperprior | None:
        """The prior of the first term's τ, or None if τ is not learned."""
        return self.terms[0].hyperprior if self.terms else None

    @property
    def term_of_column(self) -> Indices:
        """The place in `terms` of each penalised column's term."""
        places = np.zeros(len(self.context.factor), dtype=np.intp)
        for k, term in enumerate(self.terms):
            places[term.columns] = k
        return places

    @property
    def scaled_categories(self) -> tuple[str, ...]:
        """The categories that learn a scale of their own, in the order of `terms`."""
        return tuple(term.category for term in self.terms if term.category is not None)

    @property
    def slab_hyperprior(self) -> Hyperprior | None:
        """The prior of the slab's width, or None if no slab is learned."""
        return self.prior.slab_hyperprior(self.context) if self.is_penalised else None

    @property
    def tau_follows_sigma(self) -> bool:
        """Whether τ is a fixed multiple of σ."""
        return self.is_penalised and self.prior.lam is not None and self.prior.tau_follows_sigma

    def tau_at(self, sigma: Any) -> Any:
        """Return τ at this σ. A learned τ is given its typical value."""
        if self.hyperprior is not None:
            return self.hyperprior.typical
        if self.prior.lam is not None:
            return self.prior.tau_from(self.prior.lam, sigma, self.context)
        return float(self.prior.tau or 1.0)  # type: ignore[arg-type]

    @property
    def noise_floor(self) -> float:
        """The f in p(σ) ∝ exp(−f / 2σ²) / σ. It matters only where y can be fitted exactly."""
        if self.sigma is not None or (self.hyperprior is None and self.likelihood.quadratic):
            return 0.0
        return NOISE_FLOOR * self.problem.response_scale**2

    @property
    def residual_dof(self) -> float:
        """The rows, less the intercept and the unpenalised columns."""
        problem = self.problem
        return problem.n - problem.fit_intercept - np.count_nonzero(~problem.penalised)

    def with_lam(self, lam: float) -> Self:
        """Return the model with its penalty fixed at `lam`."""
        return replace(self, prior=self.prior.with_lam(lam))

    def take(self, rows: Indices | Mask) -> Self:
        """Return the model of some of the rows, under exactly the same prior."""
        return self.with_problem(self.problem.take(rows))

    def with_rows(self, rows: Rows) -> Self:
        """Return the model of other rows, with the same working columns and the same prior."""
        return self.with_problem(replace(self.problem, source=rows))

    def with_problem(self, problem: Problem) -> Self:
        """Return the model of other rows of the same working columns, under the same prior."""
        model = replace(self, problem=problem)
        vars(model)["context"] = self.context
        return model

    def by_term(self) -> Self:
        """Return the same model with each category's columns together, in the order of `terms`."""
        problem, context = self.problem, self.context
        order = term_order(problem)
        if np.array_equal(order, np.arange(len(order))):
            return self
        penalised, free = np.flatnonzero(problem.penalised), np.flatnonzero(~problem.penalised)
        model = replace(self, problem=problem.select(np.append(penalised[order], free)))
        vars(model)["context"] = part_of(context, order)
        return model

    def posterior(
        self, beta: Floats, intercept: Floats, scalars: dict[str, Floats], **details: Any
    ) -> Posterior:
        """Package working draws, consuming `beta`.

        `scalars` may hold "sigma", "tau", "slab" and "shape". Those that are fixed are dropped.
        "tau" has a last axis for the terms, which it may leave out if there is only one.
        """
        beta, intercept = self.problem.to_user(beta, intercept)
        kept = {"intercept": intercept} if self.problem.fit_intercept else {}
        if self.sigma is None:
            kept["sigma"] = scalars["sigma"]
        categories, tau = self.scaled_categories, None
        if self.hyperprior is not None:
            taus = np.atleast_3d(scalars["tau"])
            tau, pooled = taus[..., 0].copy(), taus.shape[2] - len(categories)
            kept |= {"tau": tau} if pooled else {}
            kept |= {"category_tau": taus[..., pooled:].copy()} if categories else {}
        if self.slab_hyperprior is not None:
            kept["slab"] = scalars["slab"]
        if self.is_penalised and self.prior.lam is None:
            sigma = kept.get("sigma", self.sigma)
            lam = self.prior.lam_from(
                self.tau_at(sigma) if tau is None else tau, sigma, self.context
            )
            if np.ndim(lam):
                kept["lam"] = lam * self.weight_unit
        if self.likelihood.fixed_shape is None:
            kept[str(self.likelihood.shape_name)] = scalars["shape"]
        through_means = self.likelihood.quadratic and self.problem.fit_intercept
        pivot = self.problem.moments.mean if through_means else None
        return Posterior(beta, kept, pivot=pivot, categories=categories, **details)

    def mode(self, beta: Floats, intercept: Floats | float, **details: Any) -> Mode:
        """Package a working mode, leaving `beta` as it is."""
        beta, restored = self.problem.to_user(beta.copy(), intercept)
        return Mode(beta, float(restored), **details)

    def centre(self, estimate: Posterior | Mode) -> Mode:
        """Return a mode itself, or a posterior's mean with its median σ and shape."""
        if isinstance(estimate, Mode):
            return estimate
        scalars, likelihood = estimate.scalars, self.likelihood
        sigma = self.sigma or np.median(scalars["sigma"])
        shape = likelihood.fixed_shape or np.median(scalars[str(likelihood.shape_name)])
        return Mode(*estimate.mean, float(sigma), float(shape))
