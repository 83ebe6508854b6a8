"""The filter of the stable random walks; `stable_table` explains its variables."""

import math

import numpy as np
from numpy.typing import NDArray

from qso_dask.kernels.codes import STEP_DAYS
from qso_dask.kernels.elementary import exp, log
from qso_dask.kernels.jit import (
    LANES,
    Floats,
    Lanes,
    add_vector,
    at,
    copy,
    inline,
    kernel,
    prefetch,
    reinterpret,
    row,
    scratch,
    singles,
)
from qso_dask.kernels.stable_table import (
    ALPHA_NODES,
    BETA_NODES,
    PEAK_SHIFT,
    SHARE_NODES,
    X_BITS,
    X_OCTAVES,
    X_ORIGIN,
)

_BETA_STRIDE = 4 * SHARE_NODES
_ALPHA_STRIDE = _BETA_STRIDE * BETA_NODES
_X_STRIDE = _ALPHA_STRIDE * ALPHA_NODES
_X_SHIFT = 52 - X_BITS
_X_FIRST = int(np.float64(X_ORIGIN).view(np.int64)) >> _X_SHIFT
_X_LAST = X_ORIGIN * (2**X_OCTAVES * (1 - 0.25 / 2**X_BITS) - 1)  # the last cell's centre
_NORMAL = 1 / math.sqrt(4 * math.pi)
_FLOOR = 1e-5
"""The share of the normal term and of the heavy tail below which the table is not accurate."""


@kernel
def stable_filter(
    time: Floats,
    mag: Floats,
    variance: Floats,
    mean: Floats,
    noise: Floats,
    table: NDArray[np.float32],
    trace: Floats,
    rough: bool,
) -> Floats:
    """The ln likelihood of each column of `noise`: gamma, then alpha and beta if they are free.

    A `trace` of two rows receives, for each epoch after the first, the mean and the variance of the
    first sample's true magnitude at the epoch before.

    A `rough` result reads the table at the nearest alpha and beta, a sixteenth of the memory.
    """
    n_noise, size = noise.shape
    result = np.empty(size)
    alpha, drive, shift, log_shift, total = (
        scratch(1),
        scratch(1),
        scratch(1),
        scratch(1),
        scratch(1),
    )
    alpha_node, beta_node, share_node, x_node = scratch(1), scratch(1), scratch(1), scratch(1)
    alpha_weight, beta_weight, share_weight = scratch(4), scratch(4), scratch(4)
    level, spread, x, inverse_width, share = (
        scratch(1),
        scratch(1),
        scratch(1),
        scratch(1),
        scratch(1),
    )
    step, taylor, work = scratch(1), scratch(4), scratch(1)
    corner, beta_stride = scratch(1), scratch(1)
    # A fixed alpha or beta lies on a node.
    alphas, betas = 4 if n_noise > 1 and not rough else 1, 4 if n_noise > 2 and not rough else 1

    for start in range(0, size, LANES):
        m = min(LANES, size - start)
        for j in range(m):
            a = alpha[j] = noise[1, start + j] if n_noise > 1 else 1.0
            beta = noise[2, start + j] if n_noise > 2 else 0.0
            drive[j] = noise[0, start + j] ** a / STEP_DAYS
            shift[j] = 0.0 if a == 1.0 or a == 2.0 else beta * math.tan(0.5 * math.pi * a)
            shift[j] -= beta * PEAK_SHIFT * (2.0 - a)
            log_shift[j] = beta * 2 / math.pi if a == 1.0 else 0.0
            place = 0.5 + math.log(a) / math.log(4)
            alpha_node[j] = _stencil(alphas, place, ALPHA_NODES, alpha_weight, j)
            beta_node[j] = _stencil(betas, 0.5 * (beta + 1.0), BETA_NODES, beta_weight, j)
            level[j], spread[j] = mean[start + j], 0.0
            first = (mag[0] - level[j]) ** 2 / variance[0]
            total[j] = -0.5 * (first + math.log(2 * math.pi * variance[0]))

        for i in range(1, len(time)):
            gap, y, e2 = time[i] - time[i - 1], mag[i], variance[i]
            if len(trace) and start == 0:
                trace[0, i], trace[1, i] = level[0], spread[0]
            for j in range(m):
                work[j] = 0.5 * alpha[j] * log(0.5 * (spread[j] + e2))
            for j in range(m):
                work[j] = exp(work[j]) + drive[j] * gap
                share[j] = drive[j] * gap / work[j]
            for j in range(m):
                work[j] = log(work[j]) / alpha[j]
            for j in range(m):
                inverse_width[j] = exp(-work[j])
                total[j] -= work[j]
                offset = share[j] * (shift[j] + log_shift[j] * work[j])
                x[j] = (y - level[j]) * inverse_width[j] - offset
            for j in range(m):
                share_node[j] = _cubic(share[j], SHARE_NODES, share_weight, j)
                reach = (abs(x[j]) if abs(x[j]) < _X_LAST else _X_LAST) + X_ORIGIN
                cell = reinterpret(reach) >> _X_SHIFT
                step[j] = reach - reinterpret((2 * cell + 1) << (_X_SHIFT - 1))
                x_node[j] = np.int32(cell - _X_FIRST)

            for j in range(m):
                # The table holds x >= 0; the other half is its mirror image in beta.
                mirrored = x[j] < 0.0
                beta_index = BETA_NODES - 1 - beta_node[j] if mirrored else beta_node[j]
                place = x_node[j] * _X_STRIDE + alpha_node[j] * _ALPHA_STRIDE + 4 * share_node[j]
                corner[j] = place + beta_index * _BETA_STRIDE
                beta_stride[j] = -_BETA_STRIDE if mirrored else _BETA_STRIDE
            for j in range(m):
                _fetch(at(table, int(corner[j])), int(beta_stride[j]), alphas, betas)
            for j in range(m):
                _interpolate(
                    at(table, int(corner[j])),
                    int(beta_stride[j]),
                    alphas,
                    betas,
                    alpha_weight,
                    beta_weight,
                    share_weight,
                    taylor,
                    j,
                )
                # In a loop of its own, this would be vectorised, and every lane pay for the power.
                if abs(x[j]) > _X_LAST:  # continue the power law; derivatives no longer matter
                    taylor[j] *= (_X_LAST / abs(x[j])) ** (alpha[j] + 1.0)
                    step[j] = taylor[LANES + j] = taylor[2 * LANES + j] = 0.0

            for j in range(m):
                share[j] *= 2.0 - alpha[j]
                exponent = -0.25 * x[j] * x[j]
                # Without a heavy tail the density may underflow, so its exponent stays apart.
                total[j] += 0.0 if share[j] > 0.0 else exponent
                work[j] = _NORMAL * exp(max(exponent, -500.0) if share[j] > 0.0 else 0.0)
            for j in range(m):
                r0, r1, r2, r3 = taylor[j], row(taylor, 1)[j], row(taylor, 2)[j], row(taylor, 3)[j]
                d, normal, heavy, square = step[j], work[j], share[j], x[j] * x[j]
                value = r0 + d * (r1 + d * (0.5 * r2 + d * r3 * (1 / 6)))
                slope = (r1 + d * (r2 + 0.5 * d * r3)) * (-1.0 if x[j] < 0.0 else 1.0)
                density = normal + heavy * value
                floor = _FLOOR * (normal + heavy / (1.0 + square * square))
                scale = inverse_width[j] / density if density > floor else 0.0
                first = (heavy * slope - 0.5 * x[j] * normal) * scale
                second = heavy * (r2 + d * r3) + (0.25 * square - 0.5) * normal
                left = e2 + e2 * e2 * (second * scale * inverse_width[j] - first * first)
                level[j], spread[j] = y + e2 * first, left if left > 0.0 else 0.0
                work[j] = density if density > floor else floor
            for j in range(m):
                total[j] += log(work[j])
        copy(at(result, start), total, m)
    return result


@inline
def _stencil(width: int, fraction: float, nodes: int, weight: Lanes, j: int) -> float:
    """As `_cubic`, or for a `width` of 1 the nearest node alone."""
    if width > 1:
        return _cubic(fraction, nodes, weight, j)
    weight[j] = 1.0
    return np.floor(fraction * (nodes - 1) + 0.5)


@inline
def _cubic(fraction: float, nodes: int, weight: Lanes, j: int) -> float:
    """The first of the four nodes nearest to `fraction` of an axis; sets their Lagrange weights."""
    position = fraction * (nodes - 1)
    node = np.floor(position) - 1.0
    node = (node if node < nodes - 4.0 else nodes - 4.0) if node > 0.0 else 0.0
    s = position - node
    low, high = s * (s - 1.0), (s - 2.0) * (s - 3.0)
    weight[j], weight[LANES + j] = (1.0 - s) * high * (1 / 6), 0.5 * s * high
    weight[2 * LANES + j], weight[3 * LANES + j] = 0.5 * low * (3.0 - s), low * (s - 2.0) * (1 / 6)
    return node


@inline
def _fetch(corner: Lanes, beta_stride: int, alphas: int, betas: int) -> None:
    """Start to bring into the cache what `_interpolate` will read."""
    for a in range(alphas):
        for b in range(betas):
            for end in (0, 15):
                prefetch(corner, a * _ALPHA_STRIDE + b * beta_stride + end)


@inline
def _interpolate(
    corner: Lanes,
    beta_stride: int,
    alphas: int,
    betas: int,
    alpha_weight: Lanes,
    beta_weight: Lanes,
    share_weight: Lanes,
    taylor: Lanes,
    j: int,
) -> None:
    """Lane `j`'s R and its derivatives, which lie together with those of the next three shares."""
    by_share, blended = singles(16), singles(4)
    for a in range(alphas):
        for b in range(betas):
            weight = row(alpha_weight, a)[j] * row(beta_weight, b)[j]
            add_vector(by_share, weight, corner, a * _ALPHA_STRIDE + b * beta_stride, 16)
    for k in range(4):
        add_vector(blended, row(share_weight, k)[j], by_share, 4 * k, 4)
    for k in range(4):
        row(taylor, k)[j] = blended[k]
