"""The Nelder-Mead method, with all the trial points of a step evaluated in one batch."""

import numpy as np

from qso_dask.kernels.jit import Floats, kernel

_MOVES = (1.0, 2.0, 0.5, -0.5)  # reflect, expand, contract outside, contract inside


@kernel
def simplex_step(
    simplex: Floats,
    heights: Floats,
    trials: Floats,
    found: Floats,
    limits: Floats,
    tolerance: float,
) -> Floats:
    """Climb one step, given the heights `found` at the `trials`; give the next trials.

    `simplex` and its `heights` are updated in place; points are columns. A height of NaN asks for
    the whole simplex to be evaluated, as it is at the start. Trials stay within the two rows of
    `limits`. Once the heights differ by less than `tolerance`, there are no more trials.
    """
    n, worst, second, best = len(simplex), 0, 0, 0
    for j in range(len(found)):
        found[j] = -np.inf if np.isnan(found[j]) else found[j]
    for stage in range(2):
        if stage == 0 and np.isnan(heights[0]):
            for j in range(n + 1):
                heights[j] = found[j]
            continue
        for j in range(n + 1):
            worst = j if heights[j] < heights[worst] else worst
            best = j if heights[j] > heights[best] else best
        second = best
        for j in range(n + 1):
            second = j if j != worst and heights[j] < heights[second] else second
        if stage == 1:
            break
        if found[0] > heights[best]:
            move = 1 if found[1] > found[0] else 0
        elif found[0] > heights[second]:
            move = 0
        elif found[0] > heights[worst]:
            move = 2 if found[2] >= found[0] else -1
        else:
            move = 3 if found[3] > heights[worst] else -1
        for d in range(n):
            if move >= 0:
                simplex[d, worst] = trials[d, move]
            else:
                for j in range(n + 1):
                    simplex[d, j] = 0.5 * (simplex[d, j] + simplex[d, best])
        if move < 0:
            heights[0] = np.nan
            return simplex
        heights[worst] = found[move]

    count = len(_MOVES) if heights[best] - heights[worst] > tolerance else 0
    following = np.empty((n, count))
    for d in range(n):
        centre = -simplex[d, worst] / n
        for j in range(n + 1):
            centre += simplex[d, j] / n
        for j in range(count):
            trial = centre + _MOVES[j] * (centre - simplex[d, worst])
            following[d, j] = min(max(trial, limits[0, d]), limits[1, d])
    return following
