"""The command line."""

from bayesreg.cli.app import main

__all__ = ["main"]
