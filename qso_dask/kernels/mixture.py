"""Mixture proposals: drawing from one, and fitting one to weighted samples.

A component is a centre plus a lower-triangular factor times independent logistic variables. It is
nearly as efficient as a normal on a normal posterior, but its tails fall off more slowly than those
of any posterior in the sampler's coordinates, so the weights stay bounded.
"""

import math

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.elementary import exp, log
from qso_dask.kernels.jit import (
    Floats,
    Lanes,
    at,
    copy,
    fill,
    inline,
    keep_alive,
    kernel,
    reduction,
)

LOGISTIC_SD = math.pi / math.sqrt(3)

_BORROWED_SAMPLES = 2.0  # each component's covariance is shrunk, by this many samples' worth,
_BORROWED_SHARE = 0.1  # towards this share of the covariance of all the samples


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
            x[j] = log(u[j] / (1.0 - u[j]))
    start = 0
    for k in range(len(counts)):
        for d in range(dimensions):
            target = at(z, d * size + start)
            fill(target, centres[k, d], counts[k])
            for e in range(d + 1):
                _add_scaled(target, factors[k, d, e], at(white, e * size + start), counts[k])
        start += counts[k]

    density, distance, norm = np.empty(size), np.empty(size), np.empty(size)
    fill(at(density, 0), 0.0, size)
    for k in range(len(counts)):
        share = counts[k] / size / _whiten(z, centres, factors, k, white)
        fill(at(distance, 0), 0.0, size)
        fill(at(norm, 0), 1.0, size)
        for d in range(dimensions):
            x = at(white, d * size)
            for j in range(size):
                distance[j] -= abs(x[j])
                norm[j] *= 1.0 + exp(-abs(x[j]))
        for j in range(size):
            density[j] += share * exp(distance[j]) / (norm[j] * norm[j])
    for j in range(size):
        density[j] = log(density[j])
    keep_alive((white, distance, norm))
    return z, density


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
        effective = total * total / _dot(w, w, size)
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
def fit_mixture(
    z: Floats, weight: Floats, seeds: Floats, iterations: int
) -> tuple[Floats, Floats, Floats]:
    """The shares, centres and covariance factors of normal components, fitted by EM.

    `weight` is normalised. There is a component for each of the uniform numbers `seeds`, which
    choose the first centres as in k-means++.
    """
    dimensions, size = z.shape
    n = len(seeds)
    shares, centres = np.empty(n), np.empty((n, dimensions))
    factors, overall = np.empty((n, dimensions, dimensions)), np.empty((dimensions, dimensions))
    white, member, work = np.empty((dimensions, size)), np.empty((n, size)), np.empty(size)
    w = at(work, 0)
    fill(at(overall, 0), 0.0, overall.size)
    shares[0] = _moments(z, at(weight, 0), overall, 0, centres, factors, white, w)
    if n == 1:
        return shares, centres, factors
    for d in range(dimensions):
        for e in range(d + 1):
            overall[d, e] = _dot(at(factors, d * dimensions), at(factors, e * dimensions), e + 1)

    for k in range(n):
        copy(at(factors, k * overall.size), at(factors, 0), overall.size)
        shares[k] = 1.0
    nearest = np.empty(size)
    fill(at(nearest, 0), 1e300, size)
    for k in range(n):
        remaining, chosen = seeds[k] * _dot(at(weight, 0), at(nearest, 0), size), 0
        while chosen < size - 1 and remaining >= weight[chosen] * nearest[chosen]:
            remaining -= weight[chosen] * nearest[chosen]
            chosen += 1
        for d in range(dimensions):
            centres[k, d] = z[d, chosen]
        _distances(z, centres, factors, k, white, w)
        for j in range(size):
            nearest[j] = w[j] if w[j] < nearest[j] else nearest[j]

    for iteration in range(iterations):
        sharpness = 0.5 if iteration else 2.0
        fill(at(nearest, 0), 1e-300, size)
        for k in range(n):
            mine = at(member, k * size)
            height = shares[k] / _distances(z, centres, factors, k, white, mine)
            for j in range(size):
                exponent = sharpness * mine[j]
                mine[j] = height * exp(-exponent if exponent < 200.0 else -200.0)
                nearest[j] += mine[j]
        for k in range(n):
            mine = at(member, k * size)
            for j in range(size):
                mine[j] = mine[j] / nearest[j] * weight[j] + 1e-100
            shares[k] = _moments(z, mine, overall, k, centres, factors, white, w)
    keep_alive((work, member, nearest, overall))
    return shares, centres, factors


@reduction
def _moments(
    z: Floats,
    weight: Lanes,
    overall: Floats,
    k: int,
    centres: Floats,
    factors: Floats,
    offsets: Floats,
    work: Lanes,
) -> float:
    """Set component `k` to the weighted mean and covariance; give the total weight."""
    dimensions, size = z.shape
    total = _total(weight, size)
    effective = total * total / _dot(weight, weight, size)
    borrowed = _BORROWED_SAMPLES / (effective + _BORROWED_SAMPLES)
    for d in range(dimensions):
        x, offset = at(z, d * size), at(offsets, d * size)
        centre = centres[k, d] = _dot(x, weight, size) / total
        for j in range(size):
            offset[j] = x[j] - centre
            work[j] = offset[j] * weight[j]
        for e in range(dimensions):
            value = 0.0
            if e <= d:
                value = _dot(work, at(offsets, e * size), size) / total
                value += borrowed * _BORROWED_SHARE * overall[d, e]
                value = value * (1.0 + 1e-6) + 1e-24 if e == d else value
                for f in range(e):
                    value -= factors[k, d, f] * factors[k, e, f]
                value = math.sqrt(value) if e == d else value / factors[k, e, e]
            factors[k, d, e] = value
    return total


@reduction
def _whiten(z: Floats, centres: Floats, factors: Floats, k: int, white: Floats) -> float:
    """Undo component `k`'s centre and factor; give the factor's determinant."""
    dimensions, size = z.shape
    determinant = 1.0
    for d in range(dimensions):
        source, target = at(z, d * size), at(white, d * size)
        centre, scale = centres[k, d], 1.0 / factors[k, d, d]
        for j in range(size):
            target[j] = (source[j] - centre) * scale
        for e in range(d):
            _add_scaled(target, -factors[k, d, e] * scale, at(white, e * size), size)
        determinant *= factors[k, d, d]
    return determinant


@reduction
def _distances(
    z: Floats, centres: Floats, factors: Floats, k: int, white: Floats, out: Lanes
) -> float:
    """Squared distances from component `k`, in its own units; gives its determinant."""
    dimensions, size = z.shape
    determinant = _whiten(z, centres, factors, k, white)
    fill(out, 0.0, size)
    for d in range(dimensions):
        x = at(white, d * size)
        for j in range(size):
            out[j] += x[j] * x[j]
    return determinant


@inline
def _add_scaled(target: Lanes, scale: float, source: Lanes, size: int) -> None:
    for j in range(size):
        target[j] += scale * source[j]


@reduction
def _dot(left: Lanes, right: Lanes, size: int) -> float:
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
