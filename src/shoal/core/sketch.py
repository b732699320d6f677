"""A Bloom filter: it tells that a key is not among some others, or else that it may be. It holds none of them."""

from dataclasses import dataclass

import numpy as np

from shoal.common.arrays import Array, Mask


@dataclass(frozen=True, eq=False)
class Sketch:
    bits: Array  # packed
    n_hashes: int  # a key that is not held passes for held once in 2 to this power

    @classmethod
    def of(cls, keys: Array, n_hashes: int) -> "Sketch":
        keys = np.unique(keys)
        bits = np.zeros(8 * (int(len(keys) * n_hashes / np.log(2) / 8) + 1), bool)
        bits[_places(keys, n_hashes, len(bits))] = True
        return cls(np.packbits(bits), n_hashes)

    def __post_init__(self) -> None:
        if not (self.bits.size and 0 < self.n_hashes < 64):
            raise ValueError("the sketch is empty or has too many hashes")

    def may_hold(self, keys: Array) -> Mask:
        return np.asarray(np.unpackbits(self.bits)[_places(keys, self.n_hashes, 8 * len(self.bits))].all(axis=0))

    @property
    def false_alarms(self) -> float:
        return float(np.unpackbits(self.bits).mean()) ** self.n_hashes


def row_keys(rows: Array) -> Array:
    """A hash of each row's numbers, to single precision, so that a file's last digits do not count."""
    keys = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        keys = _mixed(keys + (column.clip(-1e38, 1e38).astype(np.float32) + 0).view(np.uint32))
    return keys


def _places(keys: Array, n_hashes: int, size: int) -> Array:
    return _mixed(_mixed(keys) + np.arange(n_hashes, dtype=np.uint64)[:, None]) % np.uint64(size)


def _mixed(keys: Array) -> Array:
    """The finalizer of SplitMix64."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))
