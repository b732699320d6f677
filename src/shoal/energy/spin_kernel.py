"""Sweeps over a sparse Ising problem, for several replicas side by side so that the inner loops vectorize."""

from typing import Any, cast

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from shoal.common.arrays import Array, Indices
from shoal.runtime.compiled import kernel

LANES = 32  # replicas in a block
GROUP = 4  # each spin's list of neighbours is padded to a multiple of this
METROPOLIS, MEAN_FIELD, DESCENT = range(3)
_F, _U = np.float32, np.uint32


def _allocate_lanes(_: Any, like: Any) -> Any:
    """Room on the stack for a number per lane. Nothing can alias it, so the compiler keeps it in registers."""

    def build(context: Any, builder: Any, *_: Any) -> Any:
        return cast(Any, cgutils).alloca_once(builder, context.get_data_type(like.dtype), size=LANES)

    return cast(Any, types).CPointer(like.dtype)(like), build


_stack_lanes: Any = intrinsic(_allocate_lanes)


@kernel
def power_of_two(x: np.float32) -> np.float32:
    """To a relative 3e-7, for x within ±60, and without a call."""
    x = min(max(x, _F(-60)), _F(60))
    whole = np.floor(x + _F(0.5))
    t = (x - whole) * _F(0.6931471805599453)
    series = _F(1 / 6) + t * (_F(1 / 24) + t * (_F(1 / 120) + t * _F(1 / 720)))
    series = _F(1) + t * (_F(1) + t * (_F(0.5) + t * series))
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@kernel
def draw(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, ...]:
    """A number in (0, 1] from Blackman and Vigna's xoshiro128+, and the generator's next four words."""
    uniform = (_F(np.int32(_U(a + d) >> _U(1))) + _F(0.5)) * _F(2.0**-31)
    c, d = _U(c ^ a), _U(d ^ b)
    return uniform, _U(a ^ d), _U(b ^ c), _U(c ^ (b << _U(9))), _U((d << _U(11)) | (d >> _U(21)))


@kernel
def sweep(
    starts: Indices,
    neighbours: Indices,
    couplings: Array,
    biases: Array,
    spins: Array,
    temperatures: Array,
    rule: int,
    streams: Array,
) -> Array:
    """One pass over `spins` (spins × LANES) at each temperature. Returns each replica's change of energy.

    Every lane has its own generator, a column of `streams`.
    """
    fields, drops = _stack_lanes(spins), _stack_lanes(spins)
    uniforms, change = _stack_lanes(spins), np.zeros(LANES)
    w, x, y, z = _stack_lanes(streams), _stack_lanes(streams), _stack_lanes(streams), _stack_lanes(streams)
    for lane in range(LANES):
        w[lane], x[lane], y[lane], z[lane] = streams[0, lane], streams[1, lane], streams[2, lane], streams[3, lane]
    for temperature in temperatures:
        slope = _F(-2 / (temperature * np.log(2.0)))  # exp(−2x / T) = 2^(slope x)
        for lane in range(LANES):
            drops[lane] = 0
        for i in range(np.uint64(len(biases))):
            bias = biases[i]
            for lane in range(LANES):
                fields[lane] = bias
            for group in range(starts[i], starts[i + np.uint64(1)]):
                a, b, c, d = neighbours[group, 0], neighbours[group, 1], neighbours[group, 2], neighbours[group, 3]
                p, q, r, s = couplings[group, 0], couplings[group, 1], couplings[group, 2], couplings[group, 3]
                for lane in range(LANES):
                    fields[lane] += p * spins[a, lane] + q * spins[b, lane] + r * spins[c, lane] + s * spins[d, lane]
            for lane in range(LANES):
                uniforms[lane], w[lane], x[lane], y[lane], z[lane] = draw(w[lane], x[lane], y[lane], z[lane])
            if rule == METROPOLIS:
                for lane in range(LANES):
                    old = spins[i, lane]
                    # Flips that cost nothing would be certain, and a fixed order of certain flips can go in circles.
                    chance = _F(0.95) * min(power_of_two(slope * _F(old * fields[lane])), _F(1))
                    new = -old if uniforms[lane] < chance else old
                    spins[i, lane] = new
                    drops[lane] += (new - old) * fields[lane]
            elif rule == MEAN_FIELD:
                for lane in range(LANES):  # without noise, which grows with the lane, all replicas would end alike
                    noise = _F(0.2 + 0.03 * lane * lane) * (_F(uniforms[lane]) - _F(0.5))
                    odds = power_of_two(slope * _F(fields[lane]) + noise)
                    mean = (_F(1) - odds) / (_F(1) + odds)
                    drops[lane] += (mean - spins[i, lane]) * fields[lane]
                    spins[i, lane] = mean
            else:
                for lane in range(LANES):
                    old = spins[i, lane]
                    new = _F(-1) if (fields[lane] if fields[lane] else old) < 0 else _F(1)
                    spins[i, lane] = new
                    drops[lane] += (new - old) * fields[lane]
        for lane in range(LANES):
            change[lane] -= drops[lane]
    for lane in range(LANES):
        streams[0, lane], streams[1, lane], streams[2, lane], streams[3, lane] = w[lane], x[lane], y[lane], z[lane]
    return change
