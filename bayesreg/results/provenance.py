"""The attributes that say what made a fit, in its ArviZ tree and in its file alike."""

import json
from importlib import metadata

from bayesreg import __version__
from bayesreg.model.estimates import Mode
from bayesreg.results.record import Fit
from bayesreg.results.withheld import no_rows
from bayesreg.support.text import visible


def provenance(fit: Fit) -> dict[str, str | int]:
    """Return printable text and integers only, which netCDF accepts."""
    libraries = ["numpy", "scipy", "numba", "arviz"]
    libraries += ["pymc", "nutpie"] if fit.settings.engine == "pymc" else []
    seed = fit.settings.seed
    attributes: dict[str, str | int] = {
        "inference_library": "bayesreg",
        "inference_library_version": __version__,
        "versions": json.dumps({name: metadata.version(name) for name in libraries}),
        "seed": seed if seed < 2**63 else str(seed),
        "prior": repr(fit.specification.prior),
        "likelihood": repr(fit.specification.likelihood),
        "sampler": "map" if isinstance(fit.estimate, Mode) else fit.estimate.sampler,
        "response": visible(fit.data.response),
    }
    if not fit.has_rows:
        purpose = "Each of observed_data, log_likelihood and posterior_predictive"
        attributes["note"] = str(no_rows(purpose))
    return attributes
