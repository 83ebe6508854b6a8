"""Mixture proposals: drawing from one, and fitting one to weighted samples.

A component is a centre plus a lower-triangular factor times independent Student-t variables of 8
degrees of freedom. It is nearly as efficient as a normal on a normal posterior, but its tails fall
off more slowly than those of any posterior in the sampler's coordinates, so weights stay bounded.
"""

import math

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.codes import MAX_DIMENSIONS
from qso_dask.kernels.elementary import exp, log
from qso_dask.kernels.jit import (
    LANES,
    Floats,
    Lanes,
    at,
    fill,
    inline,
    keep_alive,
    kernel,
    reduction,
    row,
    scratch,
)

STUDENT_SD = math.sqrt(8 / 6)
_PEAK = 35 / 32 / math.sqrt(8)


@kernel
def draw_mixture(
    uniform: Floats, counts: NDArray[np.int64], centres: Floats, factors: Floats
) -> tuple[Floats, Floats]:
    """Map `counts[k]` columns of `uniform` to component `k`; give them and their ln density."""
    dimensions, size = centres.shape[1], uniform.shape[1]
    z, white = np.empty((dimensions, size)), np.empty((dimensions, size))
    for d in range(dimensions):
        u, x = at(uniform, d * size), at(white, d * size)
        for j in range(size):
            x[j] = _student_quantile(u[j])
    start = 0
    for k in range(len(counts)):
        for d in range(dimensions):
            target = at(z, d * size + start)
            fill(target, centres[k, d], counts[k])
            for e in range(d + 1):
                add_scaled(target, factors[k, d, e], at(white, e * size + start), counts[k])
        start += counts[k]

    density, peak = np.empty(size), math.exp(dimensions * math.log(_PEAK))
    rows, product, total = scratch(MAX_DIMENSIONS), scratch(1), scratch(1)
    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        fill(total, 1e-300, m)
        for k in range(len(counts)):
            height = counts[k] / size * peak / _whiten(z, start, m, centres, factors, k, rows)
            fill(product, 1.0, m)
            for d in range(dimensions):
                for j in range(m):
                    product[j] *= 1.0 + 0.125 * row(rows, d)[j] * row(rows, d)[j]
            for j in range(m):
                square = product[j] * product[j]
                total[j] += height / (square * square * math.sqrt(product[j]))
        target = at(density, start)
        for j in range(m):
            target[j] = log(total[j])
    keep_alive(white)
    return z, density


@inline
def _student_quantile(u: float) -> float:
    """With w = 1 - |x| / sqrt(8 + x^2), the tail is a polynomial in w, which Newton inverts."""
    tail = 0.5 - abs(u - 0.5)
    root = math.sqrt(math.sqrt(tail))
    w = root * (0.8223 + root * (0.2028 + 0.11 * root)) + 0.4 * tail * tail
    for _ in range(2):
        square, rest = w * w, w * (2.0 - w)
        excess = square * square * (2.0 - w * (2.4 - w * (1.0 - w * (1 / 7)))) - tail * (32 / 35)
        w -= excess / (rest * rest * rest)
    x = (1.0 - w) * math.sqrt(8.0 / (w * (2.0 - w)))
    return x if u > 0.5 else -x


@kernel
def temper(log_weight: Floats, min_effective: float) -> tuple[Floats, float, float, float]:
    """Raise the weights to the highest power, at most 1, that leaves enough effective samples.

    Gives the normalised weights, the power, their effective number, and ln of their former sum.
    A NaN counts as no weight.
    """
    size = len(log_weight)
    top = -np.inf
    for j in range(size):
        top = log_weight[j] if log_weight[j] > top else top
    weight = np.empty(size)
    w = at(weight, 0)
    low, high, power = 1e-12, 1.0, 1.0
    while True:
        for j in range(size):
            scaled = power * (log_weight[j] - top)
            w[j] = exp(scaled) if scaled > -200.0 else 0.0
        total = _total(w, size)
        effective = total * total / dot(w, w, size)
        if effective >= min_effective:
            low = power
        else:
            high = power
        if high < 1.05 * low:
            break
        power = max(math.sqrt(low * high), high / 4)
    for j in range(size):
        w[j] *= 1.0 / total
    return weight, power, effective, power * top + math.log(total)


@kernel
def cluster(z: Floats, weight: Floats, scale: Floats, seeds: Floats) -> Floats:
    """Share the weight out among clusters, one row each, about centres chosen as in k-means++.

    There is a cluster for each of the uniform numbers `seeds`. `scale` multiplies each coordinate.
    """
    dimensions, size = z.shape
    member, nearest = np.empty((len(seeds), size)), np.empty(size)
    closest = at(nearest, 0)
    fill(closest, 1e100, size)
    for k in range(len(seeds)):
        remaining, chosen = seeds[k] * dot(at(weight, 0), closest, size), 0
        while chosen < size - 1 and remaining >= weight[chosen] * closest[chosen]:
            remaining -= weight[chosen] * closest[chosen]
            chosen += 1
        distance = at(member, k * size)
        fill(distance, 0.0, size)
        for d in range(dimensions):
            x, centre, factor = at(z, d * size), z[d, chosen], scale[d] * scale[d]
            for j in range(size):
                distance[j] += (x[j] - centre) * (x[j] - centre) * factor
        for j in range(size):
            closest[j] = distance[j] if distance[j] < closest[j] else closest[j]
    for k in range(len(seeds)):
        mine = at(member, k * size)
        for j in range(size):
            mine[j] = weight[j] if mine[j] == closest[j] else 0.0
    keep_alive(nearest)
    return member


@kernel
def memberships(
    z: Floats, weight: Floats, shares: Floats, centres: Floats, factors: Floats
) -> Floats:
    """Share the weight out among normal components, one row each: the E step of EM."""
    dimensions, size = z.shape
    member, rows, total = np.empty((len(shares), size)), scratch(MAX_DIMENSIONS), scratch(1)
    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        fill(total, 1e-300, m)
        for k in range(len(shares)):
            height = shares[k] / _whiten(z, start, m, centres, factors, k, rows)
            mine = at(member, k * size + start)
            fill(mine, 0.0, m)
            for d in range(dimensions):
                for j in range(m):
                    mine[j] += row(rows, d)[j] * row(rows, d)[j]
            for j in range(m):
                mine[j] = height * exp(-0.5 * mine[j] if mine[j] < 400.0 else -200.0)
                total[j] += mine[j]
        given = at(weight, start)
        for j in range(m):
            total[j] = given[j] / total[j]
        for k in range(len(shares)):
            mine = at(member, k * size + start)
            for j in range(m):
                mine[j] *= total[j]
    return member


@kernel
def moments(
    z: Floats, member: Floats, before: Floats, memory: float
) -> tuple[Floats, Floats, Floats]:
    """The total, mean and covariance factor under each row of weights: the M step of EM.

    Each covariance is shrunk, by `memory` samples' worth, towards that of its factor `before`.
    """
    dimensions, size = z.shape
    n = len(member)
    shares, centres = np.empty(n), np.empty((n, dimensions))
    factors, offsets = np.empty((n, dimensions, dimensions)), np.empty((dimensions + 2, size))
    weight, work = at(offsets, dimensions * size), at(offsets, (dimensions + 1) * size)
    for k in range(n):
        mine = at(member, k * size)
        for j in range(size):
            weight[j] = mine[j] + 1e-100
        total = shares[k] = _total(weight, size)
        borrowed = memory / (total * total / dot(weight, weight, size) + memory)
        for d in range(dimensions):
            x, offset = at(z, d * size), at(offsets, d * size)
            centre = centres[k, d] = dot(x, weight, size) / total
            for j in range(size):
                offset[j] = x[j] - centre
                work[j] = offset[j] * weight[j]
            fill(at(factors, (k * dimensions + d) * dimensions), 0.0, dimensions)
            for e in range(d + 1):
                value = dot(work, at(offsets, e * size), size) / total
                for f in range(e + 1):
                    value += borrowed * before[k, d, f] * before[k, e, f]
                value = value * (1.0 + 1e-6) + 1e-24 if e == d else value
                for f in range(e):
                    value -= factors[k, d, f] * factors[k, e, f]
                factors[k, d, e] = math.sqrt(value) if e == d else value / factors[k, e, e]
    keep_alive(offsets)
    return shares, centres, factors


@inline
def _whiten(
    z: Floats, start: int, m: int, centres: Floats, factors: Floats, k: int, rows: Lanes
) -> float:
    """Undo component `k`'s centre and factor for a block of columns; give the determinant."""
    determinant = 1.0
    for d in range(len(z)):
        source, target = at(z, d * z.shape[1] + start), row(rows, d)
        centre, scale = centres[k, d], 1.0 / factors[k, d, d]
        for j in range(m):
            target[j] = (source[j] - centre) * scale
        for e in range(d):
            add_scaled(target, -factors[k, d, e] * scale, row(rows, e), m)
        determinant *= factors[k, d, d]
    return determinant


@inline
def add_scaled(target: Lanes, scale: float, source: Lanes, size: int) -> None:
    for j in range(size):
        target[j] += scale * source[j]


@reduction
def dot(left: Lanes, right: Lanes, size: int) -> float:
    total = 0.0
    for j in range(size):
        total += left[j] * right[j]
    return total


@reduction
def _total(values: Lanes, size: int) -> float:
    total = 0.0
    for j in range(size):
        total += values[j]
    return total
