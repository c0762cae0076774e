"""One timed run of each sampler, on one core, with the same interface."""

import functools
import importlib
import importlib.util
import math
import multiprocessing
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import bayesreg as br
from bayesreg.numerics.diagnostics import diagnose
from bayesreg.support.arrays import Floats

SCALES = ("sigma", "tau", "slab", "nu", "phi")
ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}
LASSO_HID_SETTINGS = (
    "penalized_nested_Gibbs",
    "penalized_pcg_lambda2_sigma2",
    "penalized_pcg_sigma2_lambda2",
    "penalized_pcg_beta_sigma2",
    "penalized_pcg_sigma2_beta",
)
LASSO_ONLY_SETTINGS = (
    "blasso_gibbs_2block_bl",
    "blasso_gibbs_2block_bs",
    "blasso_pcg_lambda2_va",
    "blasso_pcg_sigma2_va",
)


@dataclass(frozen=True)
class Task:
    """A model to sample for at least `seconds`. A peer is given up on after `patience`."""

    x: Floats
    y: Floats
    prior: str
    likelihood: str
    seconds: float
    patience: float


@dataclass(frozen=True)
class Run:
    """What one run achieved. `mean` and `error` are of the coefficients."""

    seconds: float
    ess: float
    mean: Floats
    error: Floats

    @classmethod
    def of(cls, seconds: float, beta: Floats, *scales: Floats) -> "Run":
        """Summarise draws of shape (chain, draw, …). A stuck parameter has an ESS of 1."""
        ess = np.nan_to_num(diagnose(beta, *scales).ess_bulk, nan=1.0)
        error = beta.std(axis=(0, 1)) / np.sqrt(ess[: beta.shape[2]])
        return cls(seconds, float(ess.min()), beta.mean(axis=(0, 1)), error)

    @property
    def rate(self) -> float:
        """The smallest bulk effective sample size, per second."""
        return self.ess / self.seconds


type Sampler = Callable[[Task, int], Run | None]


def estimator(prior: str, likelihood: str, **options: Any) -> Any:
    """Return our estimator for a model."""
    if likelihood == "logistic":
        return br.BayesianClassifier(prior, **options)
    return br.BayesianRegressor(prior, likelihood=likelihood, **options)


def _long_enough[T](run: Callable[[int], T], seconds: float, draws: int) -> tuple[float, T]:
    """Lengthen a run until it fills the time, and return the last one with its duration."""
    while True:
        start = time.perf_counter()
        result = run(draws)
        elapsed = time.perf_counter() - start
        if elapsed >= seconds:
            return elapsed, result
        draws = math.ceil(draws * min(20, 1.3 * seconds / elapsed))


def ours(task: Task, seed: int) -> Run:
    """Time the whole `fit` call, with default options apart from its length."""

    def fit(draws: int) -> Any:
        options = {"draws": draws, "check_convergence": False, "n_jobs": 1, "random_state": seed}
        return (
            estimator(task.prior, task.likelihood, **options).fit(task.x, task.y).result_.estimate
        )

    fit(10)
    # Four chains of 1,000 draws is the shortest fit that the defaults make. Ridge is timed
    # at that length, since its exact draws never need more.
    seconds, posterior = _long_enough(fit, task.seconds * (task.prior != "ridge"), 1000)
    scales = [draws for name, draws in posterior.scalars.items() if name in SCALES]
    return Run.of(seconds, posterior.beta, *scales)


def _nutpie(task: Task, seed: int) -> Run:
    import nutpie

    model = importlib.import_module(f"models.{task.prior}").build(task.x, task.y, task.likelihood)
    compiled = nutpie.compile_pymc_model(model)

    def sample(draws: int) -> Any:
        return nutpie.sample(
            compiled, draws=draws, chains=1, seed=seed, progress_bar=False
        ).posterior

    seconds, draws = _long_enough(sample, task.seconds, 1000)
    return Run.of(seconds, draws["beta"].values, *(draws[s].values for s in SCALES if s in draws))


def _numpyro(task: Task, seed: int) -> Run:
    """Run NumPyro's NUTS on the same PyMC model, through JAX, after a run that compiles it."""
    import jax
    from numpyro.infer import NUTS
    from pymc.sampling.jax import get_jaxified_graph, get_jaxified_logp

    model = importlib.import_module(f"models.{task.prior}").build(task.x, task.y, task.likelihood)
    kernel = NUTS(potential_fn=get_jaxified_logp(model, negative_logp=False))
    point = model.initial_point()
    start = [point[variable.name] for variable in model.value_vars]
    state = kernel.init(jax.random.PRNGKey(seed), 500, start, (), {})
    names = ["beta", *(name for name in SCALES if name in model.named_vars)]
    outputs = model.replace_rvs_by_values([model[name] for name in names])
    constrain = get_jaxified_graph(model.value_vars, outputs)

    def step(state: Any, _: None) -> Any:
        state = kernel.sample(state, (), {})
        return state, constrain(*state.z)

    advance = jax.jit(lambda state: jax.lax.scan(step, state, length=500)).lower(state).compile()

    def sample(draws: int) -> list[Floats]:
        current, blocks = advance(state)[0], []
        for _ in range(math.ceil(draws / 500)):
            current, block = advance(current)
            blocks.append(block)
        return [np.concatenate(parts)[None] for parts in zip(*blocks, strict=True)]

    seconds, draws = _long_enough(sample, task.seconds, 1000)
    return Run.of(seconds, *draws)


def _in_process(sampler: Callable[[Task, int], Run], task: Task, seed: int) -> Run | None:
    """Run a Python peer in a process of its own, which can be stopped."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(sampler, (task, seed)).get(task.patience)
        except multiprocessing.TimeoutError:
            return None


def _in_r(package: str, setting: str, task: Task, seed: int) -> Run | None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        task.x.T.tofile(folder / "x")
        task.y.tofile(folder / "y")
        details = package, setting, task.prior, task.likelihood, seed, task.seconds, *task.x.shape
        command = ["Rscript", str(Path(__file__).with_name("peers.R")), name, *map(str, details)]
        try:
            subprocess.run(command, check=True, capture_output=True, timeout=task.patience)
        except (subprocess.TimeoutExpired, subprocess.CalledProcessError):
            return None
        numbers = np.fromfile(folder / "draws")
    draws = numbers[3:].reshape(int(numbers[2]), int(numbers[1])).T[None]
    return Run.of(numbers[0], *np.split(draws, [task.x.shape[1]], axis=2))


@functools.cache
def _r_has(package: str) -> bool:
    command = ["Rscript", "-e", f"loadNamespace('{package}')"]
    return (
        bool(shutil.which("Rscript"))
        and not subprocess.run(command, capture_output=True).returncode
    )


def peers(task: Task) -> dict[str, list[Sampler]]:
    """Return each peer that offers the model, with a sampler for each of its settings.

    A peer that is not installed has no samplers.
    """
    os.environ.update(ONE_THREAD)
    found: dict[str, list[Sampler]] = {}
    for name, sampler in (("nutpie", _nutpie), ("numpyro", _numpyro)):
        installed = importlib.util.find_spec(name) is not None
        found[name] = [functools.partial(_in_process, sampler)] * installed
    in_r = {"bayesreg": ("default",)} if task.likelihood != "negative_binomial" else {}
    if task.likelihood == "gaussian":
        in_r["monomvn"] = ("default",)
    if task.likelihood == "gaussian" and task.prior != "ridge":
        extra = LASSO_ONLY_SETTINGS if task.prior == "lasso" else ()
        in_r["LassoHiDFastGibbs"] = LASSO_HID_SETTINGS + extra
    for package, settings in in_r.items():
        samplers: list[Sampler] = [functools.partial(_in_r, package, each) for each in settings]
        found[f"R {package}"] = samplers * _r_has(package)
    return found
