"""Reading the fit in a file of an older format."""

from bayesreg.fitted import Fit
from bayesreg.storage.records import State, fit_from_state


def fit_from_format_1(state: State) -> Fit:
    """Fill in what format 1 left unsaid. Its files always hold their rows."""
    state |= {"misfits": (), "dropped": (), "weight_option": "frequency"}
    state["data"]["withheld"] = None
    return fit_from_state(state)
