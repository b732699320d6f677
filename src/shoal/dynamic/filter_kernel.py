"""The adaptive filters' loop."""

import numpy as np

from shoal.common.arrays import Array
from shoal.runtime.compiled import kernel

LMS, NLMS, RLS = range(3)


@kernel
def adapt(
    weights: Array,
    inverse: Array,
    flat: Array,
    stride: int,
    desired: Array,
    outputs: Array,
    rule: int,
    rate: float,
    epsilon: float,
    forgetting: float,
) -> int:
    """Sample t sees flat[t · stride :] for as many as there are weights. Returns how many were learned.

    That is fewer than all if the output overflowed.
    """
    size, image = len(weights), np.empty(len(weights))
    for t in range(len(desired)):
        first, output, power = np.uint64(t * stride), 0.0, 0.0
        for i in range(np.uint64(size)):
            output += weights[i] * flat[first + i]
            power += flat[first + i] ** 2
        if not abs(output) < 1e100:
            return t
        outputs[t], error = output, desired[t] - output
        if rule != RLS:
            step = rate * error / (epsilon + power if rule == NLMS else 1)
            for i in range(np.uint64(size)):
                weights[i] += step * flat[first + i]
        elif power:
            spread, trace = forgetting, 0.0
            for i in range(np.uint64(size)):
                total = 0.0
                for j in range(np.uint64(size)):
                    total += inverse[i, j] * flat[first + j]
                image[i] = total
                spread += total * flat[first + i]
                trace += inverse[i, i]
            # Without news in some direction, forgetting alone would let the matrix grow without bound.
            growth, gain = 1 / forgetting if trace * epsilon < 1e6 * size else 1.0, 1 / max(spread, forgetting)
            for i in range(size):
                weights[i] += image[i] * gain * error
                image[i] *= np.sqrt(gain)
            for i in range(size):
                for j in range(size):
                    inverse[i, j] = (inverse[i, j] - image[i] * image[j]) * growth
    return len(desired)
