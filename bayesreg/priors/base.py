"""What a prior tells the engines.

Every prior is a density of u = β/σ given a global scale τ, and a scale mixture of normals:
uⱼ | vⱼ ~ N(0, vⱼ). A prior states itself three times over, as a PyMC density, as sampling
kernels and as a penalty. The derivations are kept apart so that their agreement is a real test.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from bayesreg.errors import check_choice, check_positive
from bayesreg.priors.hyperpriors import HalfCauchy, HalfStudentT, Hyperprior
from bayesreg.support.arrays import Floats, Tensor

PRIORS: dict[str, type["Prior"]] = {}
"""Every prior by its string. A subclass that sets `name` registers itself."""

LINK_SCALE = 5.0
"""The scale of the prior on the spread of the linear predictor in logistic and count models."""


@dataclass(frozen=True)
class Context:
    """The facts about the data that a prior's defaults depend on.

    Attributes
    ----------
    n : float
        The number of rows, counting weights.
    factor, variances : ndarray
        The penalty factor and the variance of each penalised column, as the prior sees it.
    response_scale : float
        sd(y) when η is in the units of y and the columns are standardised, and otherwise 1.
    has_sigma : bool
        Whether the likelihood has a dispersion σ, which the scales are then multiples of.
    pseudo_sigma : float
        The noise scale that one row's information amounts to, in units of σ.
    free : int
        The number of coefficients with a flat prior, the intercept included.
    narrowest : float
        The least standard deviation of any penalised column. A category's indicator counts as 1.
    """

    n: float
    factor: Floats
    variances: Floats
    response_scale: float = 1.0
    has_sigma: bool = True
    pseudo_sigma: float = 1.0
    free: int = 1
    narrowest: float = 1.0

    @property
    def tail_df(self) -> float:
        """The degrees of freedom of a scale's prior, where the responses could be separated.

        Each free coefficient then gains a range in proportion to the scale, which multiplies the
        marginal likelihood by it. Three more degrees leave the posterior a mean and a variance.
        """
        return 3.0 + max(self.free, 1)


class PymcPrior(NamedTuple):
    """A prior in PyMC's terms.

    Attributes
    ----------
    distribution, scale : TensorVariable
        The unnamed distribution of the coefficients, and the scale of each.
    standardised : TensorVariable, optional
        The unnamed distribution of the coefficients over their scales. Give it if plain NUTS
        needs that non-centred form.
    slab : TensorVariable, optional
        The width of the slab, if it is learned.
    """

    distribution: Tensor
    scale: Tensor
    standardised: Tensor = None
    slab: Tensor = None

    def register(self, name: str, dims: str | None = None) -> Tensor:
        """Add the coefficients to the current model, in the form that suits plain NUTS."""
        import pymc as pm

        model = pm.modelcontext(None)
        if self.standardised is None:
            return model.register_rv(self.distribution, name, dims=dims)
        z = model.register_rv(self.standardised, f"{name}_z", dims=dims)
        return pm.Deterministic(name, self.scale * z, dims=dims)


class PriorKernels(NamedTuple):
    """A prior's sampling steps, as plain functions that Numba can compile without allocating.

    They see each coefficient as u = β / (σ · column scale). Give one of the two densities. Each
    may leave out terms that depend on neither τ nor its first argument.

    Attributes
    ----------
    draw : callable ``(rng, tau, parameters, v)``
        Fill `v` with independent draws from the prior of the variances.
    refresh : callable ``(rng, u, tau, parameters, v)``
        Update `v` given `u`. With `log_marginal`, this must be an exact draw.
    log_marginal : callable ``(u, tau, parameters) -> float``
        log p(u | τ), with the variances integrated out.
    log_variances : callable ``(v, tau, parameters) -> float``
        log p(v | τ), for exchangeable heavy-tailed variances and `v` of any length.
    parameters : array_like
        Numbers that the functions need.
    scales_with_tau : bool
        Whether v / τ² has the same distribution at every τ.
    slab : float
        For heavy-tailed variances that do not, the κ such that τ²(1/v − κ) has. If the slab is
        learned, the sampler keeps its current κ in the first of `parameters`.
    """

    draw: Callable[..., None]
    refresh: Callable[..., None]
    log_marginal: Callable[..., float] | None = None
    log_variances: Callable[..., float] | None = None
    parameters: ArrayLike = ()
    scales_with_tau: bool = True
    slab: float = 0.0


class Prior(BaseEstimator):
    """The base of all priors. `docs/extending.md` shows how to write one.

    Parameters
    ----------
    lam : float, optional
        λ in RSS + λ · penalty(β). By default it is learned from the data.
    tau : float or hyperprior, optional
        The global scale τ, in place of `lam`, or a prior for it.
    """

    name: ClassVar[str]
    formula: ClassVar[str]
    """The prior in one line, for reports."""
    unit_variance: ClassVar[float] = 1.0
    """The variance of u at τ = 1."""
    convex: ClassVar[bool] = True
    normal: ClassVar[bool] = False
    """Whether u is normal given τ, so that a Gaussian posterior has a closed form."""
    penalises: ClassVar[bool] = True
    no_mode: ClassVar[str | None] = None
    """The reason why there is no posterior mode, if there is none."""
    tau_follows_sigma: ClassVar[bool] = True
    """Whether fixing λ makes τ proportional to σ. If not, it makes τ constant."""

    def __init__(self, lam: float | None = None, tau: float | Hyperprior | None = None) -> None:
        self.lam = lam
        self.tau = tau

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "name" in vars(cls):
            PRIORS[cls.name] = cls

    def __eq__(self, other: Any) -> bool:
        return type(self) is type(other) and self.get_params() == other.get_params()

    def __hash__(self) -> int:
        return hash(type(self))

    def check(self) -> None:
        """Refuse parameters that define no prior."""
        if self.lam is not None and self.tau is not None:
            raise ValueError("Give lam or tau, not both: each determines the other.")
        if np.isscalar(self.lam) and self.lam == 0:
            raise ValueError("lam must be positive. For no penalty at all, use prior='flat'.")
        check_positive("The penalty lam", self.lam)
        if not isinstance(self.tau, Hyperprior):
            check_positive("tau", self.tau)

    def with_lam(self, lam: float) -> Self:
        """Return a copy whose penalty is fixed at `lam`."""
        return clone(self).set_params(lam=float(lam), tau=None)

    # Scales

    def column_scales(self, context: Context) -> Floats:
        """Return the multiple of the common prior scale that each penalty factor amounts to."""
        return 1 / context.factor

    def coefficient_variances(self, context: Context) -> Floats:
        """Return the prior variance of each βⱼ at σ = τ = 1."""
        return self.unit_variance * self.column_scales(context) ** 2

    def even_tau(self, context: Context) -> float:
        """Return the τ at which the linear predictor has the prior variance σ²."""
        return 1 / math.sqrt(context.variances @ self.coefficient_variances(context))

    def default_hyperprior(self, context: Context) -> Hyperprior:
        """Return the prior of τ that suits the design's shape."""
        if context.has_sigma:
            return HalfCauchy(self.even_tau(context))  # It makes R² arcsine.
        return HalfStudentT(context.tail_df, LINK_SCALE * self.even_tau(context))

    def hyperprior(self, context: Context, is_category: bool = False) -> Hyperprior | None:
        """Return the prior of τ for a term, or None if τ is fixed."""
        if self.lam is None and self.tau is None:
            return self.default_hyperprior(context)
        return self.tau if isinstance(self.tau, Hyperprior) else None

    def slab_hyperprior(self, context: Context) -> Hyperprior | None:
        """Return the prior of the slab's width, or None if there is no slab to learn."""
        return None

    def tail_index(self, context: Context, tau_index: float) -> float:
        """Return the order of β's first infinite moment, given that of τ's."""
        return tau_index

    def tau_from(self, lam: float, sigma: Tensor, context: Context) -> Tensor:
        """Return the τ that the penalty λ stands for."""
        return 2 * sigma / lam

    def lam_from(self, tau: Any, sigma: Any, context: Context) -> Any:
        """Return the penalty λ that τ stands for, or None if the prior has no λ."""
        return 2 * sigma / tau

    # The three derivations

    def pymc_density(self, name: str, sigma: Tensor, tau: Tensor, context: Context) -> PymcPrior:
        """Return the distribution of β, adding any latent variables to the current model."""
        raise self._lacks("pymc_density", "A PyMC model")

    def kernels(self, context: Context) -> PriorKernels:
        """Return the steps of the native sampler."""
        raise self._lacks("kernels", "The native engine")

    def unit_penalty(self, context: Context) -> tuple[Floats, Floats]:
        """Return (l₁, l₂) in Σ l₁|β| + l₂β² at λ = 1: the penalty, or a convex start for it."""
        raise self._lacks("unit_penalty", "A mode")

    def penalty_weights(
        self, beta: Floats, sigma: float, tau: float, context: Context
    ) -> tuple[Floats, Floats]:
        """Return (l₁, l₂) such that Σ l₁|β| + l₂β² is tangent to −2σ² log p(β) at `beta`."""
        lam = self.lam_from(tau, sigma, context)
        l1, l2 = self.unit_penalty(context)
        return lam * l1, lam * l2

    def _lacks(self, method: str, purpose: str) -> ValueError:
        return ValueError(f"{purpose} needs `{method}`, which the {self.name} prior lacks.")

    # For PyMC users

    def pymc_tau(self, name: str, sigma: Tensor, context: Context) -> Tensor:
        """Return τ for a PyMC model, as a new variable called `name` if it is learned."""
        if self.lam is not None:
            return self.tau_from(self.lam, sigma, context)
        hyperprior = self.hyperprior(context)
        return hyperprior.to_pymc(name) if hyperprior else np.float64(self.tau)  # type: ignore[arg-type]

    def to_pymc(
        self, name: str, X: ArrayLike, sigma: Tensor = None, dims: str | None = None
    ) -> Tensor:
        """Put this prior on the coefficients of a PyMC model of your own.

        Parameters
        ----------
        name : str
            The name of the coefficients. A learned τ is called ``f"{name}_tau"``.
        X : array_like of shape (n, p)
            The predictors, as they enter the model. They set the default hyperprior, and are
            not standardised.
        sigma : float or PyMC variable, optional
            The noise scale. Leave it out for a likelihood that has none.
        dims : str, optional
            The name of the coefficients' dimension.

        Returns
        -------
        TensorVariable of shape (p,)
        """
        self.check()
        x = np.asarray(X, dtype=float)
        context = Context(len(x), np.ones(x.shape[1]), x.var(axis=0), has_sigma=sigma is not None)
        context = replace(context, narrowest=min(filter(None, x.std(axis=0)), default=1.0))
        sigma = np.float64(1.0) if sigma is None else sigma
        tau = self.pymc_tau(f"{name}_tau", sigma, context) if self.penalises else None
        return self.pymc_density(name, sigma, tau, context).register(name, dims)


def as_prior(prior: str | Prior) -> Prior:
    """Return a checked, private copy of a prior given as an object or by its string."""
    if not isinstance(prior, Prior):
        check_choice("prior", prior, sorted(PRIORS))
        return PRIORS[prior]()
    prior.check()
    return clone(prior)
