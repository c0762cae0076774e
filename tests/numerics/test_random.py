import numpy as np
from scipy import special, stats

from bayesreg.numerics.jit import kernel
from bayesreg.numerics.random import normal


@kernel
def fill(rng, out):
    for i in range(len(out)):
        out[i] = normal(rng)


def test_normal_has_the_right_body_and_tails():
    draws = np.empty(10_000_000)
    fill(np.random.default_rng(0), draws)
    edges = np.concatenate([[-np.inf], np.linspace(-4.4, 4.4, 441), [np.inf]])
    counts = np.bincount(np.clip(np.ceil((draws + 4.4) / 0.02), 0, 441).astype(int))
    assert stats.chisquare(counts, len(draws) * np.diff(special.ndtr(edges))).pvalue > 1e-4
    assert abs(np.mean(draws**2) - 1) < 4.5 * np.sqrt(2 / len(draws))
