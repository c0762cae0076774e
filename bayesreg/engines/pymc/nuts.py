"""Sampling the PyMC model with nutpie's NUTS."""

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from bayesreg.engines.pymc.build import assemble
from bayesreg.engines.pymc.target import Target
from bayesreg.engines.settings import Settings
from bayesreg.engines.starts import find_starts
from bayesreg.model import Model
from bayesreg.model.estimates import Posterior
from bayesreg.support.progress import Progress
from bayesreg.support.threads import serial_blas

if TYPE_CHECKING:
    from bayesreg.engines.mcmc.survey import Survey

FIRST_DRAWS = 1000
TUNE = 400
MAX_DRAWS = 20_000
"""The default cap on each chain's draws."""
MAX_STORED = 1e8
"""The most numbers that a run may grow to by default."""
ACCEPTANCES = (0.8, 0.95, 0.99)
"""The target acceptance rates. A run that diverges is repeated with the next."""
THREADED_SIZE = 1e5
"""With a smaller matrix a gradient mostly holds the GIL, and threads would only queue for it."""

_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "energy_error": "energy_error",
    "lp": "logp",
    "acceptance_rate": "mean_tree_accept",
    "step_size": "step_size",
    "n_steps": "n_steps",
    "tree_depth": "depth",
    "reached_max_treedepth": "maxdepth_reached",
}
"""nutpie's name for each of ArviZ's statistics."""


def sample(model: Model, settings: Settings) -> Posterior:
    """Draw from the posterior.

    With `draws=None`, a run that falls short is replaced by a longer or more careful one, since
    nutpie cannot resume. The lengths grow geometrically, so the last run is most of the cost.
    """
    model = model.by_term()
    with serial_blas, Progress("Sampling with NUTS") as progress:
        rng, modes = np.random.default_rng(settings.seed), _survey(model, settings)
        target = Target.of(model, modes.typical if modes else None)
        affordable = int(MAX_STORED / (settings.chains * len(target.centre)))
        cap = settings.max_iter or min(MAX_DRAWS, max(FIRST_DRAWS, affordable))
        draws = settings.draws or min(FIRST_DRAWS, cap)
        # Local scales need short steps, and shorter still where they can fit y exactly.
        caution = target.has_local_scales * (1 if model.problem.is_tall else 2)
        acceptances = list(ACCEPTANCES[caution:])
        while True:
            seed = int(rng.integers(2**63))
            posterior = _run(model, target, settings, draws, acceptances[0], seed, progress)
            posterior = modes.audit(posterior) if modes else posterior
            # No run of NUTS is long enough to cross between separate modes.
            if (
                settings.draws is not None
                or not settings.check_convergence
                or posterior.misses_modes
            ):
                return posterior
            shortfall = posterior.diagnose(settings.threads).shortfall.max()
            if posterior.stats["diverging"].any() and len(acceptances) > 1:
                del acceptances[0]
            elif shortfall > 1 and draws < cap:
                draws = min(cap, int(draws * np.clip(1.5 * shortfall, 2, 8)))
            else:
                return posterior


def _survey(model: Model, settings: Settings) -> "Survey | None":
    """Find out where to start, if the posterior may have several modes."""
    if not (starts := find_starts(model)):
        return None
    from bayesreg.engines.mcmc.schedule import make_sampler
    from bayesreg.engines.mcmc.survey import survey

    return survey(np.random.default_rng([settings.seed, 1]), model, make_sampler(model), starts)


def _run(
    model: Model,
    target: Target,
    settings: Settings,
    draws: int,
    acceptance: float,
    seed: int,
    progress: Progress,
) -> Posterior:
    (n, p), finished = model.problem.source.shape, [0]
    size = p * (min(n, p) if model.likelihood.quadratic else n)
    tune = TUNE if settings.tune is None else settings.tune

    def count(chains: Sequence[Any]) -> None:
        finished[0] = sum(chain.finished_draws for chain in chains)

    sampler = nutpie.sample(
        _for_nutpie(target),
        draws=draws,
        tune=tune,
        chains=settings.chains,
        cores=settings.threads if size > THREADED_SIZE else 1,
        seed=seed,
        target_accept=acceptance,
        save_warmup=False,
        progress_bar=False,
        progress_callback=count,
        # When it blocks, nutpie swallows Ctrl-C and returns the draws so far.
        blocking=False,
    )
    try:
        while True:
            with contextlib.suppress(TimeoutError):
                return _package(model, target, sampler.wait(timeout=0.2))
            progress.update(finished[0], settings.chains * (tune + draws))
    except KeyboardInterrupt:
        sampler.cancel()
        raise


def _for_nutpie(target: Target) -> Any:
    size = len(target.centre)
    return from_pyfunc(
        size,
        make_logp_fn=lambda: target.log_density,
        make_expand_fn=lambda *_: lambda point: {"values": target.expand(point)},
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[target.expand(target.centre).shape],
        expanded_names=["values"],
        make_initial_point_fn=lambda seed: (
            target.centre + target.scatter * np.random.default_rng(seed).uniform(-1, 1, size)
        ),
    )


def _package(model: Model, target: Target, trace: Any) -> Posterior:
    values = trace["posterior"]["values"].to_numpy()
    count = model.problem.p + model.problem.fit_intercept
    ends = np.cumsum([len(model.terms) if name == "tau" else 1 for name in target.scalars])
    parts = np.split(values[..., count:].copy(), ends, axis=2)
    scalars = {
        k: v if k == "tau" else v[..., 0] for k, v in zip(target.scalars, parts, strict=False)
    }
    stats = {name: trace["sample_stats"][theirs].to_numpy() for name, theirs in _STATS.items()}
    beta, intercept = assemble(model, values[..., :count])
    return model.posterior(beta, intercept, scalars, sampler="nuts", stats=stats)
