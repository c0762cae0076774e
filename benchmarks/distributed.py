"""Time a fit to Dask data beside the least that any fit must do: make the data and form XᵀX.

    python -m benchmarks.distributed --rows 1e8

It runs on a local cluster, at a tenth of the rows and then at all of them.
"""

import time
from collections.abc import Callable
from typing import Annotated, Any

import dask.array as da
import numpy as np
import psutil
import typer
from distributed import Client, LocalCluster

import bayesreg as br
from bayesreg.support.arrays import Floats

CHUNK_FLOATS = 10_000_000
WORKER_LIMIT = "2GB"


def simulate(rows: int, beta: Floats) -> tuple[da.Array, da.Array]:
    """Return lazy standard normal predictors, and a response with unit noise."""
    rng, chunk = da.random.default_rng(rows), CHUNK_FLOATS // len(beta)
    x = rng.standard_normal((rows, len(beta)), chunks=(chunk, -1))
    signal = x.map_blocks(lambda block: block @ beta, drop_axis=1, dtype=float)
    return x, signal + rng.standard_normal(rows, chunks=chunk)


def bare_products(x: da.Array, y: da.Array) -> Floats:
    """Form XᵀX and Xᵀy, with no centring and no checks."""

    def products(block: Floats, response: Floats) -> Floats:
        return np.vstack([block.T @ block, response @ block])[None]

    p = x.shape[1]
    parts = da.blockwise(
        products, "iab", x, "ij", y, "i", new_axes={"a": p + 1, "b": p},
        adjust_chunks={"i": 1}, concatenate=True, meta=np.empty((0, 0, 0)),
    )  # fmt: skip
    return parts.sum(axis=0).compute()


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Return the seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def peak_gigabytes() -> float:
    """Return the most memory that this process has held."""
    if psutil.WINDOWS:
        return psutil.Process().memory_info().peak_wset / 1e9
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024) / 1e9


def main(
    rows: Annotated[float, typer.Option(min=1e4, help="Rows in the larger run.")] = 1e8,
    columns: int = 50,
    workers: int = 2,
    prior: str = "lasso",
) -> None:
    """Print the time of a default fit against the floor, and the workers' peak memory."""
    beta = np.linspace(-1, 1, columns)
    model = br.BayesianRegressor(prior, random_state=0)
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=workers, memory_limit=WORKER_LIMIT, **options) as cluster,
        Client(cluster) as client,
    ):
        # Imports on the workers, and compilation, are paid once whatever the size.
        warm_up = simulate(min(int(rows), 2 * workers * CHUNK_FLOATS // columns), beta)
        bare_products(*warm_up)
        model.fit(*warm_up)
        print("       rows  floor (s)  fit (s)  ratio  ns a row  worker peak (GB)  error / sd")
        for n in (int(rows) // 10, int(rows)):
            x, y = simulate(n, beta)
            floor, products = timed(bare_products, x, y)
            seconds, fit = timed(model.fit, x, y)
            # With so many rows, the posterior mean is least squares.
            error = np.abs(fit.coef_ - np.linalg.solve(products[:-1], products[-1])).max() * n**0.5
            peak = max(client.run(peak_gigabytes).values())
            print(
                f"{n:11,} {floor:10.2f} {seconds:8.2f} {seconds / floor:6.2f} "
                f"{1e9 * seconds / n:9.0f} {peak:17.2f} {error:11.2f}"
            )


if __name__ == "__main__":
    typer.run(main)
