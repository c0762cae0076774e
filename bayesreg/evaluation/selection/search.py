"""Forward search: add whichever predictor brings the small model closest to the reference."""

import numpy as np

from bayesreg.evaluation.selection.link import LinkProjection
from bayesreg.evaluation.selection.projection import LinearProjection, Projection, gain
from bayesreg.model import Model
from bayesreg.results.record import Draws
from bayesreg.support.arrays import Floats, Indices, Mask

SHORTLIST = 8
"""Where the design's geometry only approximates the gains, this many are computed exactly."""


class Search:
    """A projection that starts from the unpenalised columns, and grows a predictor at a time.

    Parameters
    ----------
    inputs : ndarray of int
        The input column that each of the encoder's columns came from.

    Attributes
    ----------
    candidates : dict
        The working columns of each input that has not been added yet.
    """

    def __init__(self, model: Model, reference: Draws, inputs: Indices) -> None:
        kind = LinearProjection if model.likelihood.additive else LinkProjection
        self.projection: Projection = kind(model, reference)
        owners, fixed = inputs[model.problem.kept], fixed_columns(model)
        labels, starts = np.unique(owners[~fixed], return_index=True)
        groups = np.split(np.flatnonzero(~fixed), starts[1:])
        self.candidates = dict(zip(labels.tolist(), groups, strict=False))
        self._owners = owners
        self._scatters: dict[int, Floats] = {}
        self._levelled = [label for label, group in self.candidates.items() if len(group) > 1]
        if fixed.any():
            self.projection.add(np.flatnonzero(fixed))

    def add(self, label: int) -> None:
        """Add an input's columns."""
        self.projection.add(self.candidates.pop(label))

    def advance(self) -> int:
        """Add the best remaining input, and return it."""
        labels = np.fromiter(self.candidates, int)
        gains = self._gains()[labels]
        shortlist = labels[np.argsort(-gains, kind="stable")[:SHORTLIST]].tolist()
        exact = [self.projection.exact_gain(self.candidates[label]) for label in shortlist]
        best = shortlist[0 if None in exact else int(np.argmax(np.array(exact)))]
        self.add(best)
        return best

    def _gains(self) -> Floats:
        """Return, by input, the fall in squared distance from the reference if it were added."""
        basis, gradient = self.projection.basis, self.projection.gradient()
        lengths = basis.design.lengths
        outside = np.maximum(lengths - np.einsum("kj,kj->j", basis.loadings, basis.loadings), 0.0)
        single = gradient**2 / (outside + 1e-10 * lengths + np.finfo(float).tiny)
        gains = np.bincount(self._owners, np.where(lengths > 0, single, 0.0))
        for label in filter(self.candidates.__contains__, self._levelled):
            group = self.candidates[label]
            if label not in self._scatters:
                block = basis.design.columns(group)
                self._scatters[label] = block.T @ block
            whole, inside = self._scatters[label], basis.loadings[:, group]
            varies = lengths[group] > 0
            gains[label] = gain(gradient[group] * varies, whole - inside.T @ inside, whole)
        return gains


def fixed_columns(model: Model) -> Mask:
    """Say which working columns every small model has: those that the user spared the penalty.

    A flat prior spares them all, which says nothing about any of them, so it fixes none.
    """
    return ~model.problem.penalised & model.prior.penalises
