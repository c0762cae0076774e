"""The compiled Markov chain sampler. `docs/samplers.md` derives its moves."""

from bayesreg.engines.mcmc.schedule import sample

__all__ = ["sample"]
