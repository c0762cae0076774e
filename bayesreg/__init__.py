"""Ridge, lasso and horseshoe regression with honest uncertainty."""

import lazy_loader

__version__ = "0.1.0"

# The names are listed in __init__.pyi and load on first use, so that `bayesreg --help` needs no
# numerical library and a native fit needs neither PyMC nor matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
