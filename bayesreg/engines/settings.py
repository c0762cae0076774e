"""How much to sample, and with what."""

from dataclasses import dataclass

import numpy as np
from joblib import effective_n_jobs

from bayesreg.errors import check_choice, check_count


@dataclass(frozen=True)
class Settings:
    """The options of a fit that do not change the model. The estimators describe them.

    `seed` is the integer that every random choice of the fit derives from. `folds` is the number of
    folds if one was asked for. Splits that were given belong to the rows.
    """

    seed: int
    method: str = "sample"
    engine: str = "auto"
    draws: int | None = None
    tune: int | None = None
    chains: int = 4
    check_convergence: bool = True
    n_jobs: int | None = None
    max_iter: int | None = None
    folds: int | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, ["sample", "map"])
        check_choice("engine", self.engine, ["auto", "native", "pymc"])
        check_count("chains", self.chains, 1)
        for name, least in (("draws", 1), ("tune", 0), ("max_iter", 1), ("folds", 2)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)
        if self.engine == "pymc" and self.tune == 0:
            raise ValueError(
                "NUTS must tune its step size, so tune cannot be 0 with engine='pymc'."
            )
        if self.n_jobs == 0 or not isinstance(self.n_jobs, int | np.integer | None):
            raise ValueError(f"n_jobs must be None or a non-zero integer, not {self.n_jobs!r}.")

    @property
    def threads(self) -> int:
        """The number of threads to use. None means every core."""
        return int(effective_n_jobs(-1 if self.n_jobs is None else self.n_jobs))


def as_seed(random_state: object) -> int:
    """Reduce any of scikit-learn's or NumPy's forms of randomness to one integer."""
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31 - 1))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31 - 1))
    check_count("random_state", random_state, 0)
    return int(random_state)  # type: ignore[call-overload]
