"""Names for the kinds of array that Shoal passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # float32 or float64, unless a docstring says otherwise
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
