"""The mass matrix of the Hamiltonian step, (XᵀHX + diag(1/v)) / σ², in the form that costs least.

H is the likelihood's curvature, averaged over warm-up. A wide design is inverted through
H⁻¹ + X · diag(v) · Xᵀ, by Woodbury's identity. In a tall one, the levels of the largest category
share no row, so their block is diagonal. They are eliminated first, and only the Schur complement
of the other columns is factored.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import sparse

from bayesreg.data.matrices import column_squares, gram
from bayesreg.engines.columns import column_dot, row_covariance
from bayesreg.engines.mcmc.moves.block import factor_precision
from bayesreg.engines.mcmc.moves.collapsed import BUFFERED_COLUMNS
from bayesreg.engines.mcmc.moves.response import Response
from bayesreg.engines.mcmc.state import State
from bayesreg.numerics import lapack
from bayesreg.numerics.jit import inlined, kernel
from bayesreg.numerics.random import normal
from bayesreg.support.arrays import Floats, Indices, Matrix

FREE_VARIANCE = 1e4
"""In a wide mass matrix, a free coefficient stands in with this multiple of 1/information."""


class Mass(NamedTuple):
    """A mass matrix, and room for its factors.

    Attributes
    ----------
    first_level, rest : int, ndarray of int
        Where the eliminated levels begin, and the positions of all the other coefficients.
    gram, coupling, diagonal : ndarray
        The blocks of XᵀHX: of the rest, of the levels with the rest, and of the levels.
    roots, whitened, schur : ndarray
        The levels' precisions to the power −½, `coupling` times those, and what is left of `gram`.
    lower : ndarray
        The Cholesky factor of the Schur complement, or of a wide design's row covariance.
    reduced, level_part, wide_v, buffer : ndarray
        Room for a vector as long as `lower`, one for the levels, and a wide design's v and columns.
    """

    is_wide: bool
    curvature: Floats
    first_level: int
    rest: Indices
    gram: Floats
    coupling: Floats
    diagonal: Floats
    roots: Floats
    whitened: Floats
    schur: Floats
    lower: Floats
    reduced: Floats
    level_part: Floats
    wide_v: Floats
    buffer: Floats


def allocate_mass(x: Matrix, levels: range) -> Mass:
    """Make room for the mass of these columns, of which `levels` share no row."""
    (n, size), count = x.shape, len(levels)
    is_wide = size > 1.5 * n and not sparse.issparse(x)
    rest = np.delete(np.arange(0 if is_wide else size), levels)
    order = n if is_wide else len(rest)
    return Mass(
        is_wide=bool(is_wide),
        curvature=np.zeros(n),
        first_level=levels.start,
        rest=rest,
        gram=np.zeros((len(rest),) * 2),
        coupling=np.zeros((count, len(rest))),
        diagonal=np.zeros(count),
        roots=np.zeros(count),
        whitened=np.zeros((count, len(rest))),
        schur=np.zeros((len(rest) * (count > 0),) * 2),
        lower=np.zeros((order, order)),
        reduced=np.zeros(order),
        level_part=np.zeros(count),
        wide_v=np.zeros(size * is_wide),
        buffer=np.zeros((BUFFERED_COLUMNS * is_wide, n)),
    )


def set_curvature(mass: Mass, x: Matrix, curvature: Floats) -> Floats:
    """Take this H, and return the diagonal of XᵀHX."""
    mass.curvature[:] = curvature
    if mass.is_wide:
        return column_squares(x, curvature)
    if not len(mass.diagonal):
        mass.gram[:] = gram(x, curvature)
        return np.diag(mass.gram)
    levels, rest = slice(mass.first_level, mass.first_level + len(mass.diagonal)), x[:, mass.rest]
    information = column_squares(x, curvature)
    mass.gram[:], mass.diagonal[:] = gram(rest, curvature), information[levels]
    mass.coupling[:] = (x[:, levels].T @ rest.multiply(curvature[:, None])).toarray()
    return information


@kernel
def factor_mass(data: Response, state: State, mass: Mass) -> bool:
    """Factor the mass matrix for the current v, and return whether it worked."""
    if mass.is_wide:
        v = mass.wide_v
        for j in range(len(v)):
            v[j] = state.v[j] if j < len(state.v) else FREE_VARIANCE / state.information[j]
        row_covariance(data.columns.dense, v, mass.buffer, mass.lower)
        for i in range(len(mass.lower)):
            mass.lower[i, i] += 1.0 / mass.curvature[i]
        return lapack.cholesky(mass.lower)
    if not len(mass.diagonal):
        return factor_precision(mass.gram, state.v, mass.lower)
    for j in range(len(mass.diagonal)):
        mass.roots[j] = 1.0 / math.sqrt(mass.diagonal[j] + 1.0 / state.v[mass.first_level + j])
        lapack.assign(mass.roots[j], mass.coupling[j], mass.whitened[j])
    if not len(mass.rest):
        return True
    lapack.add_outer_products(mass.whitened, mass.schur, 0.0)
    for i in range(len(mass.schur)):
        for k in range(i + 1):
            mass.schur[i, k] = mass.gram[i, k] - mass.schur[i, k]
    return factor_precision(mass.schur, state.v[: mass.first_level], mass.lower)


@kernel
def solve_mass(data: Response, mass: Mass, momentum: Floats, velocity: Floats) -> float:
    """Set velocity = (XᵀHX + diag(1/v))⁻¹ · momentum, and return the kinetic energy."""
    reduced = mass.reduced
    if mass.is_wide:
        x, v = data.columns.dense, mass.wide_v
        reduced[:] = 0.0
        for j in range(len(v)):
            lapack.add_multiple(v[j] * momentum[j], x[j], reduced)
        _solve_reduced(mass)
        for j in range(len(v)):
            velocity[j] = v[j] * (momentum[j] - lapack.dot(x[j], reduced))
        return 0.5 * lapack.dot(momentum, velocity)
    first, part = mass.first_level, mass.level_part
    for k in range(len(reduced)):
        reduced[k] = momentum[mass.rest[k]]
    for j in range(len(part)):
        part[j] = mass.roots[j] * momentum[first + j]
        lapack.add_multiple(-part[j], mass.whitened[j], reduced)
    _solve_reduced(mass)
    for k in range(len(reduced)):
        velocity[mass.rest[k]] = reduced[k]
    for j in range(len(part)):
        velocity[first + j] = mass.roots[j] * (part[j] - lapack.dot(mass.whitened[j], reduced))
    return 0.5 * lapack.dot(momentum, velocity)


@inlined
def _solve_reduced(mass: Mass) -> None:
    lapack.solve_lower(mass.lower, mass.reduced)
    lapack.solve_upper(mass.lower, mass.reduced)


@kernel
def draw_momentum(rng: Generator, data: Response, mass: Mass, momentum: Floats) -> None:
    """Draw from N(0, XᵀHX + diag(1/v))."""
    noise = mass.reduced
    if mass.is_wide:
        for i in range(len(noise)):
            noise[i] = math.sqrt(mass.curvature[i]) * normal(rng)
        for j in range(len(momentum)):
            prior_part = normal(rng) / math.sqrt(mass.wide_v[j])
            momentum[j] = column_dot(data.columns, j, noise) + prior_part
        return
    for k in range(len(noise)):
        noise[k] = normal(rng)
    for k in range(len(noise) - 1, -1, -1):
        noise[k] = lapack.dot(noise[: k + 1], mass.lower[k])
    for j in range(len(mass.roots)):
        z = normal(rng)
        momentum[mass.first_level + j] = z / mass.roots[j]
        lapack.add_multiple(z, mass.whitened[j], noise)
    for k in range(len(noise)):
        momentum[mass.rest[k]] = noise[k]
