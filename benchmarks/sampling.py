"""Effective draws a second, beside every installed peer, on one core."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import samplers, workloads
from benchmarks.samplers import Run, Sampler, Task

SPARSE_PRIORS = "lasso", "horseshoe"
GAUSSIAN = "diabetes", "diabetes64", "ar5000x500", "eyedata", "riboflavin"
UNUSUAL = "spectra", "duplicates", "dense", "square", "noiseless"
SUITES = {
    "gaussian": [(data, prior, "gaussian") for data in GAUSSIAN for prior in SPARSE_PRIORS],
    "unusual": [(data, prior, "gaussian") for data in UNUSUAL for prior in SPARSE_PRIORS],
    "ridge": [(data, "ridge", "gaussian") for data in ("diabetes", "diabetes64", "eyedata")],
    "responses": [
        ("saheart", "horseshoe", "logistic"),
        ("spam", "horseshoe", "logistic"),
        ("binary100x2000", "horseshoe", "logistic"),
        ("biochemists", "horseshoe", "poisson"),
        ("biochemists", "horseshoe", "negative_binomial"),
        ("diabetes", "horseshoe", "student_t"),
    ],
}
SAME_PRIOR = "nutpie", "numpyro"
"""The peers whose posterior is ours. The R packages have hyperpriors of their own."""
TRUSTED_ESS = 30


def run(
    suite: str, folder: Path | None, only: str | None, seeds: int, seconds: float, patience: float
) -> Iterator[dict[str, object]]:
    """Yield a row for each workload of a suite."""
    for data, prior, likelihood in SUITES[suite]:
        label = f"{data} {prior} {likelihood}"
        if (only is None or only in label) and (loaded := workloads.load(data, folder)):
            task = Task(*loaded, prior, likelihood, seconds, patience)
            yield {"workload": label.removesuffix(" gaussian"), **_compare(task, seeds)}


def _compare(task: Task, seeds: int) -> dict[str, object]:
    mine = [samplers.ours(task, seed) for seed in range(seeds)]
    rate = _median_rate(mine)
    peers = samplers.peers(task)
    runs = {name: _best(settings, task, seeds, rate) for name, settings in peers.items()}
    rates = {name: _median_rate(found) for name, found in runs.items() if found}
    row: dict[str, object] = {"bayesreg": rate}
    for name, settings in peers.items():
        row[name] = rates.get(name, "no result" if settings else "not run")
    row["× fastest"] = rate / max(rates.values(), default=np.nan)
    row["× nutpie"] = rate / rates.get("nutpie", np.nan)
    references = [each for name in SAME_PRIOR for each in runs[name] if each.ess > TRUSTED_ESS]
    row["largest z"] = _largest_z(mine[0], references)
    return row


def _best(settings: Sequence[Sampler], task: Task, seeds: int, our_rate: float) -> list[Run]:
    """Try each of a peer's settings once, and repeat the best if it is within reach of ours."""
    trials = [(found, sampler) for sampler in settings if (found := sampler(task, 0))]
    if not trials:
        return []
    first, best = max(trials, key=lambda trial: trial[0].rate)
    repeats = range(1, seeds) if first.rate * 50 > our_rate and first.seconds < 20 else ()
    return [first, *filter(None, (best(task, seed) for seed in repeats))]


def _median_rate(runs: Sequence[Run]) -> float:
    return statistics.median(each.rate for each in runs)


def _largest_z(mine: Run, references: Sequence[Run]) -> float:
    """Return the largest gap from the best reference's posterior means, in standard errors."""
    if not references:
        return np.nan
    reference = max(references, key=lambda each: each.ess)
    return float(np.max(np.abs(mine.mean - reference.mean) / np.hypot(mine.error, reference.error)))


def geometric_means(table: pd.DataFrame) -> str:
    """Summarise the ratios, over the workloads where the peer gave a result."""
    ratios = [(name, table[name].dropna().astype(float)) for name in ("× fastest", "× nutpie")]
    return "; ".join(
        f"{name}: {statistics.geometric_mean(values):.1f} over {len(values)} workloads"
        for name, values in ratios
        if len(values)
    )
