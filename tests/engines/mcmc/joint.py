"""A joint-distribution test of single sampler steps, after Geweke (2004).

Draw parameters from the prior and y from the likelihood. The parameters are then an exact draw
from the posterior, and stay so after any valid step. So every statistic of (parameters, y) has the
same mean before and after. The replicates are independent, which makes the standard errors exact.

The priors are simulated here from their definitions, without the package's kernels.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, stats

import bayesreg as br
from bayesreg.data.intake import read_dataset
from bayesreg.engines.mcmc.augmented import AugmentedSampler
from bayesreg.engines.mcmc.chain import Plan, Record
from bayesreg.engines.mcmc.moves import coordinates, quadratic, response
from bayesreg.engines.mcmc.moves.add_delete_swap import learn_chances
from bayesreg.engines.mcmc.moves.jumps import Jumps
from bayesreg.engines.mcmc.schedule import make_sampler
from bayesreg.engines.mcmc.state import SHAPE, SIGMA, SLAB, Position
from bayesreg.engines.mcmc.survey import Survey
from bayesreg.likelihoods import as_likelihood
from bayesreg.model import Specification

# σ² = NOISE_FLOOR / χ² on EXTRA_DOF degrees of freedom. The Gaussian steps take this proper prior
# through their floor and their count of rows.
NOISE_FLOOR, EXTRA_DOF = 6.0, 6
TAU = br.HalfNormal(0.8)
LEVELS = 3
LIMIT = 4.5
"""Standard errors. A valid step exceeds it on one of its statistics once in 10,000 runs."""

PRIORS = {
    "normal": br.Normal(tau=TAU),
    "laplace": br.Laplace(tau=TAU),
    "laplace_gamma": br.Laplace(tau=br.GammaPrecision(3.0, 1.0)),
    "laplace_cauchy": br.Laplace(tau=br.HalfCauchy(0.3)),
    "laplace_lam": br.Laplace(lam=3.0),
    "laplace_tau": br.Laplace(tau=0.6),
    "elastic": br.ElasticNet(tau=TAU, l1_ratio=0.4),
    "elastic_lam": br.ElasticNet(lam=3.0),
    "adaptive": br.AdaptiveLaplace(tau=TAU),
    "adaptive_lam": br.AdaptiveLaplace(lam=4.0),
    "horseshoe": br.Horseshoe(tau=TAU, slab_scale=np.inf),
    "horseshoe_tau": br.Horseshoe(tau=0.5, slab_scale=np.inf),
    "slab": br.Horseshoe(tau=TAU, slab_scale=1.5),
    "laplace_t": br.Laplace(tau=br.HalfStudentT(4, 0.4)),
}
LEARNED_SLAB = {"learned": br.Horseshoe(tau=TAU), "learned_tau": br.Horseshoe(tau=0.5)}


@dataclass(frozen=True)
class Case:
    step: str
    prior: str
    design: str = "tall"
    likelihood: str = "gaussian"

    def __str__(self):
        return "-".join(vars(self).values())


def stand_still(rng, chain, flag):
    pass


def z_scores(case, replicates=2500, corrupt=None):
    """Return each statistic's mean change in standard errors, and the share of states moved."""
    rng = np.random.default_rng(0)
    # Only some sweeps make wider proposals or visit negligible columns, so faults show faintly.
    effort = 4 if case.step == "sweep" else 1
    replicates *= 16 if case.design == "negligible" else effort
    x = _design(rng, case.design)
    likelihood = as_likelihood(case.likelihood)
    specification = Specification(
        (PRIORS | LEARNED_SLAB)[case.prior], likelihood, None, False, False
    )
    matrix = sparse.csc_array(x) if case.design.startswith("sparse") else x
    model = specification.bind(read_dataset(matrix, np.arange(len(x)) % 2.0))
    if case.design.endswith("levels"):
        category = (np.arange(x.shape[1]) >= x.shape[1] - LEVELS).astype(int)
        model = replace(
            model, problem=replace(model.problem, category=category, category_names=("g",))
        )
    sampler = (AugmentedSampler if case.step == "augment" else make_sampler)(model)
    chain = sampler.chain(rng)
    _isolate(chain, case.step)
    if likelihood.quadratic:
        chain.priors = chain.priors._replace(noise_floor=NOISE_FLOOR)
        chain.data = chain.data._replace(dof=float(len(x) + EXTRA_DOF))
    if corrupt:
        corrupt(chain)

    before = _simulate(rng, model, replicates)
    theta, _, logs = before
    y = likelihood.draw(rng, theta @ x.T, np.exp(logs[:, [SIGMA]]), np.exp(logs[:, [SHAPE]]))
    after = [part.copy() for part in before]
    state, cycles = chain.state, 3 * effort * (chain.plan.joint + chain.plan.sweeps)
    record = Record(np.empty((1, x.shape[1])), np.empty((1, logs.shape[1])), cycles)
    modes = _pretend_modes(rng, model, sampler) if case.step == "jump" else None
    for r in range(replicates):
        state.theta[:], state.v[:], state.logs[:] = (part[r] for part in before)
        if chain.priors.learns_slab:
            chain.priors.slab[0] = chain.priors.parameters[:, 0] = np.exp(-2 * state.logs[SLAB])
        _observe(chain, likelihood, x, y[r])
        if modes:
            model.problem.rows.y[:] = modes.jumps.values = y[r]
            modes.advance(sampler, chain, 6, Record(*np.empty((2, 6, 8)), 1), 0, False)
        else:
            chain.advance(cycles, record)
        after[0][r], after[1][r], after[2][r] = state.theta, state.v, state.logs

    change = _statistics(model, x, y, *after) - _statistics(model, x, y, *before)
    change = change[:, np.abs(change).max(axis=0) > 1e-9]
    moved = np.mean(np.abs(change).max(axis=1) > 1e-9)
    return change.mean(axis=0) / stats.sem(change), moved


def _pretend_modes(rng, model, sampler):
    """Call a narrow and a wide part of the prior modes. A jump is exact whatever they are."""
    theta, v, logs = _simulate(rng, model, 200)
    jumps, order = Jumps(model, sampler.priors), np.argsort(np.log(v).sum(axis=1))
    jumps.counts = np.ones(len(model.problem.rows.y))
    parts = [
        [Position(0 * theta[r], 0.0, v[r], logs[r]) for r in rows]
        for rows in (order[:150], order[90:])
    ]
    return Survey(jumps, [], [jumps.basin(draws) for draws in parts], np.ones(2))


def _design(rng, design):
    n, p = (9, 3) if design in ("tall", "paired") else (4, 7)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    if design == "paired":
        x = (0.3 * x + rng.normal(size=(n, 1))) * [1, -2, 4]
    if design.endswith("levels"):
        x = x if design == "wide levels" else rng.normal(size=(9, 5))
        x[:, -LEVELS:] = np.arange(len(x))[:, None] % LEVELS == np.arange(LEVELS)
    if design == "sparse":
        x[(np.arange(n)[:, None] + np.arange(p)) % 2 == 0] = 0.0
    return x * (0.12 if design == "negligible" else 1.0)


def _isolate(chain, step):
    """Leave the chain with one step. Scale moves are "rescale", or "rescale2" for the third."""
    module = quadratic if isinstance(chain.data, quadratic.Quadratic) else response
    if step.startswith("rescale"):
        rows = [int(step[7:])] if step[7:] else slice(None)
        chain.state = chain.state._replace(moves=chain.state.moves[rows])
    chain.state.wide_tau[[0, 1 if len(chain.priors.taus) == 1 else -1]] = (
        5.0 * chain.priors.heavy_tailed
    )
    if step == "hamiltonian":
        chain.work.slice_widths[0] = 1.0
    if step == "augment":
        chain.plan = Plan(0, 1, 1.0)
        chain.use(chain.joint, stand_still, stand_still, chain.work)
        return
    if step in ("batch", "swap"):
        chain.with_batches(3, 0) if step == "batch" else chain.with_swaps(4, 0)
        if step == "swap":
            learn_chances(chain.work, np.arange(len(chain.work.visits)) ** 3)
    elif step == "block":
        chain.with_blocks(0)
    else:
        chain.plan = Plan(1, 0, 1.0) if step in ("hamiltonian", "plain") else Plan(0, 1, 1.0)
    sweep = quadratic.sweep if module is quadratic else coordinates.sweep
    rescale = module.rescale if step.startswith("rescale") else stand_still
    chain.use(chain.joint, sweep if step == "sweep" else stand_still, rescale, chain.work)


def _observe(chain, likelihood, x, y):
    data, state = chain.data, chain.state
    if isinstance(data, quadratic.Quadratic):
        if data.is_gram:
            chain.data = data = data._replace(anchor_rss=y @ y)
            x, y = x.T @ x, x.T @ y
        data.anchor[:], data.anchor_residual[:], data.zero_residual[:] = 0.0, y, y
        data.residual[:] = y - x @ state.theta
        return
    chain.data = data = data._replace(values=y, counts=data.weights)
    data.y[:], point = y, data.current
    point.eta[:] = x @ state.theta
    sigma, shape = np.exp(state.logs[[SIGMA, SHAPE]])
    point.value[0] = likelihood.kernels.evaluate(
        y, data.weights, point.eta, sigma, shape, point.score, point.curvature
    )


def _simulate(rng, model, count):
    prior, likelihood, size = model.prior, model.likelihood, (count, model.problem.p)
    # Student-t keeps its improper prior on σ. Scale invariance makes σ = 1 as good as a draw.
    sigma = np.ones(count)
    if likelihood.quadratic:
        sigma = np.sqrt(NOISE_FLOOR / rng.chisquare(EXTRA_DOF, count))
    tau = np.column_stack([_draw_tau(rng, prior, sigma) for _ in model.terms])
    shape = np.ones(count)
    if likelihood.shape_name == "nu":
        shape = stats.gamma(2, scale=10).ppf(rng.uniform(stats.gamma.cdf(0.1, 2), 1, count))
    elif likelihood.shape_name == "phi":
        shape = rng.normal(size=count) ** -2
    slab = np.ones(count)
    if prior in LEARNED_SLAB.values():
        slab = 2.5 / model.context.narrowest * np.abs(rng.standard_t(4, count))
    v = _variances(rng, prior, tau[:, model.term_of_column], slab[:, None], size)
    theta = sigma[:, None] * np.sqrt(v) * rng.normal(size=size)
    return theta, v, np.log(np.column_stack([sigma, shape, slab, tau]))


def _draw_tau(rng, prior, sigma):
    count = len(sigma)
    match prior.tau:
        case None:
            return 2 * sigma / prior.lam
        case br.HalfNormal(scale):
            return scale * np.abs(rng.normal(size=count))
        case br.HalfCauchy(scale):
            return scale * np.abs(rng.standard_cauchy(count))
        case br.HalfStudentT(df, scale):
            return scale * np.abs(rng.standard_t(df, count))
        case br.GammaPrecision(shape, rate):
            return rng.gamma(shape, 1 / rate, count) ** -0.5
        case _:
            return np.full(count, prior.tau)


def _variances(rng, prior, tau, slab, size):
    match prior.name:
        case "ridge":
            return tau**2 * np.ones(size)
        case "lasso":
            return tau**2 * rng.exponential(2, size)
        case "adaptive_lasso":
            return rng.exponential(2, size) / rng.gamma(3, 1 / (3 * tau), size) ** 2
        case "horseshoe":
            return 1 / (
                (tau * rng.standard_cauchy(size)) ** -2 + (prior.slab_scale or slab) ** -2.0
            )
    # The elastic net is a Laplace mixture, tilted by a normal density.
    precision = (1 - prior.l1_ratio) * (tau**-2 if prior.lam is None else prior.lam / 2)
    v = np.full(size, np.nan)
    while np.isnan(v).any():
        laplace = (tau / prior.l1_ratio) ** 2 * rng.exponential(2, size)
        take = np.isnan(v) & (rng.random(size) ** 2 * (1 + precision * laplace) < 1)
        v[take] = (1 / (1 / laplace + precision))[take]
    return v


def _statistics(model, x, y, theta, v, logs):
    """Return light-tailed statistics that are unchanged when y, θ and σ are rescaled together."""
    (sigma, shape, slab), tau = np.exp(logs.T[:3, :, None]), np.exp(logs[:, 3:])
    eta, u = theta @ x.T, theta / sigma
    if model.likelihood.additive:
        fit = np.arcsinh((y - eta) / sigma)
        size = np.log(np.abs(y).mean(axis=1, keepdims=True) / sigma)
    else:
        fit = np.arcsinh(y) - np.arcsinh(model.likelihood.mean(eta))
        size = np.arcsinh(model.likelihood.log_density(y, eta, sigma, shape))
    local = np.log(v / tau[:, model.term_of_column] ** 2)
    pooled = [fit**2, fit * np.tanh(eta / sigma), size, u**2 / v, local, local**2, np.log(v)]
    pooled += [np.log(np.abs(u)), v * (x**2).sum(axis=0) > 3, np.log(shape), np.log(tau)]
    pooled += [np.log(tau) ** 2, np.log(slab), np.log(slab) ** 2]
    ends = [np.log(v[:, [0, -1]]), np.log(tau[:, -1]), local[:, -LEVELS:].mean(axis=1)]
    return np.column_stack([*(part.mean(axis=1) for part in pooled), *ends])
