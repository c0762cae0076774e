"""Names for the array types that the package passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Matrix = Any
"""A two-dimensional NumPy array or SciPy sparse array."""
type Tensor = Any
"""A PyTensor variable, or a number where one would do."""
