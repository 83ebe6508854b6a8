"""Scrambled Sobol points."""

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.jit import Floats, at, inline, keep_alive, kernel, reverse_bits

# Primitive polynomials and initial direction numbers of Joe & Kuo (2008), from dimension 2 on.
_JOE_KUO = (
    (3, (1,)),
    (7, (1, 3)),
    (11, (1, 3, 1)),
    (13, (1, 1, 1)),
    (19, (1, 1, 3, 3)),
    (25, (1, 3, 5, 13)),
    (37, (1, 1, 5, 5, 17)),
    (41, (1, 1, 5, 5, 5)),
    (47, (1, 1, 7, 11, 19)),
    (55, (1, 1, 5, 1, 1)),
    (59, (1, 1, 1, 3, 11)),
    (61, (1, 3, 5, 5, 31)),
    (67, (1, 3, 3, 9, 7, 49)),
    (91, (1, 1, 1, 15, 21, 21)),
    (97, (1, 3, 1, 13, 27, 49)),
    (103, (1, 1, 1, 15, 7, 5)),
    (109, (1, 3, 1, 15, 13, 25)),
)
_BITS = 24


def _directions() -> NDArray[np.uint32]:
    """The direction numbers with their bits reversed, which is how the scramble wants them."""
    table = [[1] * _BITS]
    for polynomial, initial in _JOE_KUO:
        m, degree = list(initial), len(initial)
        while len(m) < _BITS:
            value = m[-degree]
            for k in range(1, degree + 1):
                value ^= (polynomial >> (degree - k) & 1) * m[-k] << k
            m.append(value)
        table.append(m)
    reversed_bits = [[int(f"{v:0{k + 1}b}"[::-1], 2) for k, v in enumerate(m)] for m in table]
    return np.array(reversed_bits, dtype=np.uint32)


_DIRECTIONS = _directions()


@kernel
def sobol(key: int, dimensions: int, count: int, replicates: int) -> Floats:
    """Independent scramblings of the first `count` points, inside the open unit cube.

    Column `i * replicates + r` is point `i` of scrambling `r`. The scramble is Owen's, through a
    hash in which each bit depends only on the lower ones (Laine & Karras 2011; Burley 2020).
    """
    size = count * replicates
    result = np.empty((dimensions, size))
    words, seeds = np.empty(size, np.uint32), np.empty(replicates, np.uint32)
    for d in range(dimensions):
        for r in range(replicates):
            seeds[r] = _mix(_mix(np.uint64(key)) + np.uint64(d * replicates + r))
        point = np.uint32(0)
        for i in range(count):
            block = at(words, i * replicates)
            for r in range(replicates):
                block[r] = seeds[r] + point
            changed = 0
            while i >> changed & 1:
                changed += 1
            point ^= _DIRECTIONS[d, changed]
        out, seed = at(result, d * size), at(words, 0)
        for j in range(size):
            x = np.uint64(seed[j])
            x ^= x * np.uint64(0x6C50B47C)
            x ^= x * np.uint64(0xB82F1E52)
            x ^= x * np.uint64(0xC7AFE638)
            x ^= x * np.uint64(0x8D22F6E6)
            out[j] = (np.int32(reverse_bits(np.uint32(x))) + (2.0**31 + 0.5)) * 2.0**-32
    keep_alive(words)
    return result


@inline
def _mix(x: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
