"""Moves of a wide Gaussian model with all coefficients integrated out.

Then y ~ N(0, σ²M), where M = I + K and K = X · diag(v) · Xᵀ has a row for each observation. This
frees τ and σ from the funnel at small σ. Forming K is the main cost, so one K serves a batch of
draws of (τ, σ, θ): in K's tridiagonal form each τ costs O(n), and the θs share two matrix products
(Bhattacharya, Chakraborty & Mallick 2016).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.engines.columns import row_covariance
from bayesreg.engines.mcmc.moves.line import DONE, begin, proceed
from bayesreg.engines.mcmc.moves.quadratic import Quadratic, restart_residual
from bayesreg.engines.mcmc.state import SIGMA, TAU, Priors, State
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import Address, behind, kernel
from bayesreg.numerics.random import normal
from bayesreg.priors.hyperpriors import log_hyperprior
from bayesreg.support.arrays import Floats

BUFFERED_COLUMNS = 128
SPREAD = 0.8
STEPS = 3


class Batch(NamedTuple):
    """Room for a batch of draws.

    Attributes
    ----------
    covariance : ndarray of shape (n, n)
        K, and then the reflections that make it tridiagonal.
    bands : ndarray of shape (5, n)
        Three rows from `tridiagonalise`, then Qᵀy, and the pivots of I + cT.
    thetas, corrections : ndarray of shape (batch, p)
    duals : ndarray of shape (batch, n)
    log_sigmas, shifts : ndarray of shape (batch,)
        Each draw's log σ, and its change in every log τ since K was formed.
    """

    covariance: Floats
    buffer: Floats
    bands: Floats
    thetas: Floats
    corrections: Floats
    duals: Floats
    log_sigmas: Floats
    shifts: Floats


def allocate_batch(n: int, p: int, size: int) -> Batch:
    """Make room for `size` draws."""
    shapes = (n, n), (BUFFERED_COLUMNS, n), (5, n), (size, p), (size, p), (size, n)
    return Batch(*map(np.zeros, shapes), *np.zeros((2, size)))


def draw_collapsed(rng: Generator, chain: Address, batch: Batch, turn: int) -> None:
    """Hand out the draws of a batch, one on each turn."""
    data, priors, state = behind(chain)
    if turn == 0:
        row_covariance(data.columns.dense, state.v, batch.buffer, batch.covariance)
        fill_batch(rng, data, priors, state, batch)
    take_draw(data, state, batch, turn)


@kernel
def take_draw(data: Quadratic, state: State, batch: Batch, turn: int) -> None:
    """Make one of the batch's draws the chain's state."""
    lapack.assign(1.0, batch.thetas[turn], state.theta)
    shift = batch.shifts[turn] - (batch.shifts[turn - 1] if turn else 0.0)
    lapack.assign(math.exp(2.0 * shift), state.v, state.v)
    state.logs[SIGMA] = batch.log_sigmas[turn]
    for k in range(TAU, len(state.logs)):
        state.logs[k] += shift
    if turn == len(batch.thetas) - 1:
        restart_residual(data, state)


@kernel
def log_evidence(
    data: Quadratic, priors: Priors, log_sigma: float, log_volume: float, misfit: float
) -> float:
    """Return the log-likelihood given log |M| and yᵀM⁻¹y, with σ integrated out if it is free."""
    misfit += data.anchor_rss + priors.noise_floor
    if priors.learns_sigma and not priors.tau_follows_sigma:
        return -0.5 * (log_volume + data.dof * math.log(misfit))
    return -0.5 * (log_volume + misfit * math.exp(-2.0 * log_sigma)) - data.dof * log_sigma


@kernel
def fill_batch(rng: Generator, data: Quadratic, priors: Priors, state: State, batch: Batch) -> None:
    """Draw a run of (τ, σ, θ) given v/τ², from the K in `batch.covariance`."""
    x, bands, roots = data.columns.dense, batch.bands, state.trial_theta
    lapack.tridiagonalise(batch.covariance, bands, batch.buffer)
    lapack.assign(1.0, data.zero_residual, bands[3])
    lapack.reflect(batch.covariance, bands, bands[3], True)
    if math.isnan(_log_target(data, priors, state, bands, 0.0)):
        # Rounding has made M indefinite. That depends on v alone, so standing still is valid.
        for k in range(len(batch.thetas)):
            lapack.assign(1.0, state.theta, batch.thetas[k])
            batch.log_sigmas[k], batch.shifts[k] = state.logs[SIGMA], 0.0
        return
    for j in range(len(roots)):
        roots[j] = math.sqrt(state.v[j])
    for theta in batch.thetas:
        for j in range(len(theta)):
            theta[j] = roots[j] * normal(rng)
    lapack.product(batch.thetas, x, batch.duals)
    t = 0.0
    for k in range(len(batch.thetas)):
        t, batch.log_sigmas[k] = _next_scales(rng, data, priors, state, bands, t)
        batch.shifts[k] = t
        _solve_dual(rng, batch, k, math.exp(t))
    lapack.row_products(batch.duals, x, batch.corrections)
    for k in range(len(batch.thetas)):
        theta, correction = batch.thetas[k], batch.corrections[k]
        spread = math.exp(batch.log_sigmas[k] + batch.shifts[k])
        for j in range(len(theta)):
            theta[j] = spread * theta[j] + state.v[j] * correction[j]


@kernel
def _next_scales(
    rng: Generator, data: Quadratic, priors: Priors, state: State, bands: Floats, t: float
) -> tuple[float, float]:
    """Move t, the change in log τ since K was formed, and return it with the new log σ."""
    tied = priors.learns_sigma and priors.tau_follows_sigma
    if priors.scales_with_tau and (priors.learns_tau or tied):
        # Steps cost so little here that several are taken.
        for _ in range(STEPS):
            search = begin(rng, SPREAD, True)
            while search.stage != DONE:
                height = _log_target(data, priors, state, bands, t + search.point)
                search = proceed(rng, search, height)
            t += search.point
    log_sigma = state.logs[SIGMA] + t * tied
    if priors.learns_sigma and not tied:
        misfit = _eliminate(bands, math.exp(2.0 * t))[1] + data.anchor_rss + priors.noise_floor
        log_sigma = 0.5 * math.log(0.5 * misfit / rng.standard_gamma(0.5 * data.dof))
    return t, log_sigma


@kernel
def _log_target(data: Quadratic, priors: Priors, state: State, bands: Floats, t: float) -> float:
    log_volume, misfit = _eliminate(bands, math.exp(2.0 * t))
    log_sigma = state.logs[SIGMA] + t * priors.tau_follows_sigma
    evidence = log_evidence(data, priors, log_sigma, log_volume, misfit)
    for k in range(len(priors.taus)):
        evidence += log_hyperprior(priors.taus[k], state.logs[TAU + k] + t)
    return evidence


@kernel
def _eliminate(bands: Floats, c: float) -> tuple[float, float]:
    """Store the pivots of I + cT. Return log |M| and yᵀM⁻¹y, or NaN if M is indefinite."""
    pivots, log_volume, volume, misfit = bands[4], 0.0, 1.0, 0.0
    pivot, carried, link = 1.0, 0.0, 0.0
    for i in range(len(pivots)):
        ratio = link / pivot
        pivot, carried = 1.0 + c * bands[0, i] - ratio * link, bands[3, i] - ratio * carried
        if not pivot > 0.0:
            return math.nan, math.nan
        pivots[i], link = pivot, c * bands[1, i]
        misfit += carried * carried / pivot
        volume *= pivot
        if volume > 1e200:
            log_volume, volume = log_volume + math.log(volume), 1.0
    return log_volume + math.log(volume), misfit


@kernel
def _solve_dual(rng: Generator, batch: Batch, k: int, stretch: float) -> None:
    """Turn Xξ, for a prior draw σ · stretch · ξ, into cM⁻¹(y − its simulated response)."""
    dual, bands, sigma, c = batch.duals[k], batch.bands, math.exp(batch.log_sigmas[k]), stretch**2
    lapack.reflect(batch.covariance, bands, dual, True)
    _eliminate(bands, c)
    for i in range(len(dual)):
        dual[i] = c * (bands[3, i] - sigma * (stretch * dual[i] + normal(rng)))
        if i > 0:
            dual[i] -= c * bands[1, i - 1] / bands[4, i - 1] * dual[i - 1]
    dual[-1] /= bands[4, -1]
    for i in range(len(dual) - 2, -1, -1):
        dual[i] = (dual[i] - c * bands[1, i] * dual[i + 1]) / bands[4, i]
    lapack.reflect(batch.covariance, bands, dual, False)
