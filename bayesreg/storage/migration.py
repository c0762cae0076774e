"""Bringing the state of an older file up to today's format."""

from bayesreg.storage.records import State


def migrate(state: State, version: int) -> State:
    """Return the state that today's format would have held."""
    return _from_format_1(state) if version == 1 else state


def _from_format_1(state: State) -> State:
    """Fill in what format 1 left unsaid. Its files always hold their rows."""
    fit = state["fit"]
    fit |= {"misfits": (), "dropped": (), "weight_option": "frequency"}
    fit["data"] |= {"withheld": None, "weight_unit": 1.0}
    fit["data"]["rows"]["relative"] = False
    if fit["posterior"]:
        fit["posterior"]["missed_mass"] = 0.0
    return state
