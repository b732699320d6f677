"""What the dynamic estimators need to list the forms that they choose among."""

from numbers import Integral
from typing import Any

import numpy as np

from shoal.common.errors import DataError, ParameterError
from shoal.common.parameters import whole
from shoal.dynamic import forms
from shoal.dynamic.base import DynamicModel
from shoal.dynamic.forms import Channels
from shoal.dynamic.orders import Lags
from shoal.dynamic.recordings import Recording, bridged
from shoal.dynamic.recurrence import Recurrence

MOST_LAG = 10_000


def checked_lags(name: str, given: Any, first: int) -> Lags:
    """A number n means all from `first` to n."""
    if isinstance(given, str) or not (isinstance(given, Integral) or np.ndim(given) == 1):
        raise ParameterError(f"{name} must be 'auto', a number or a list of lags, not {given!r}.")
    if isinstance(given, Integral):
        largest = whole(name, given, 0)
    else:
        largest = max((whole(name, lag, first) for lag in given), default=0)
    if largest > MOST_LAG:
        raise ParameterError(f"{name} may reach {MOST_LAG:,}, not {largest:,}. Resample the recording.")
    return tuple(range(first, largest + 1) if isinstance(given, Integral) else sorted(set(map(int, given))))


def need_inputs(model: DynamicModel, channels: Channels) -> None:
    if not channels[0]:
        raise DataError(f"{type(model).__name__} is driven by its inputs. For a series without any, use NARX.")


def longest(recordings: list[Recording]) -> int:
    """In measured samples."""
    return max(int(np.isfinite(outputs).sum(axis=0).min()) for _, outputs in recordings)


def state_space_for(
    channels: Channels, recordings: list[Recording], order: int, n_hidden: int, window: int
) -> Recurrence:
    # The network gives the state's rate, in units of the outputs' usual change per step.
    changes = np.vstack([np.diff(bridged(outputs), axis=0) for _, outputs in recordings])
    return forms.state_space(channels, order, n_hidden, window, min(float(np.sqrt(np.nanmean(changes**2))) or 1.0, 1))
