"""A table of the stable densities convolved with a normal.

Take a stable law of scale c and a normal of variance 2 s^2. In units of the joint width w, where
w^alpha = c^alpha + s^alpha, and with the stable share u = (c / w)^alpha, the characteristic
function of their sum is

    exp(-u (t^alpha - i beta tan(pi alpha / 2) (t^alpha - t)) - (1 - u)^(2 / alpha) t^2),    t > 0

once it is shifted by u beta tan(pi alpha / 2). As in Nolan's S0, that shift removes the singularity
at alpha = 1. A further shift, by -u beta PEAK_SHIFT (2 - alpha), holds the sharp peaks of skewed
laws near x = 0, so that they interpolate well in beta. The density is then

    exp(-x^2 / 4) / sqrt(4 pi) + u (2 - alpha) R(x; alpha, beta, u)

and the table holds R with three derivatives in x. R is smooth in all its parameters, and the
density is exactly normal where it must be, at alpha = 2 and at u = 0.
"""

import math
import os
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

ALPHA_NODES, BETA_NODES, SHARE_NODES = 25, 17, 28
X_ORIGIN, X_BITS, X_OCTAVES = 0.5, 5, 13
"""x + X_ORIGIN has 2^X_BITS equal cells in each octave, so that its bits are an index."""

PEAK_SHIFT = 0.55

_CORE = 3.5
_RAY = np.exp(-1j * math.pi / 8)


@cache
def stable_table() -> NDArray[np.float32]:
    """R over (x >= 0, log alpha, beta, u, derivative), kept in the user's cache folder."""
    version = blake2b(Path(__file__).read_bytes(), digest_size=6).hexdigest()
    path = user_cache_path("qso-dask") / f"stable-{version}.npy"
    if (saved := _load(path)) is not None:
        return saved
    table = _tabulate()
    with suppress(OSError):  # without a cache, each process takes a few seconds to start
        path.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, suffix=".partial", delete=False) as file:
            np.save(file, table)
            file.flush()
            os.fsync(file.fileno())
        # Another node may have saved it meanwhile, and on NFS a mapped file must not be replaced.
        if _load(path) is None:
            Path(file.name).replace(path)
        Path(file.name).unlink(missing_ok=True)
    table.flags.writeable = False
    return table


def _load(path: Path) -> NDArray[np.float32] | None:
    with suppress(OSError, ValueError, EOFError):
        return np.asarray(np.load(path, mmap_mode="r"))
    return None


def _tabulate() -> NDArray[np.float32]:
    cells = 1 + (np.arange(2**X_BITS) + 0.5) / 2**X_BITS
    x = X_ORIGIN * np.outer(2.0 ** np.arange(X_OCTAVES), cells).ravel() - X_ORIGIN
    core = x < _CORE
    table = np.empty((len(x), ALPHA_NODES, BETA_NODES, SHARE_NODES, 4), np.float32)
    # Further out the integrand oscillates along the real axis, but decays along a tilted ray.
    ray = _RAY * np.exp(np.arange(-20, 4.4, 0.125))
    for k, alpha in enumerate(2 ** np.linspace(-1, 1, ALPHA_NODES)):
        table[core, k] = _invert(x[core], *_real_axis(24 ** (1 / alpha) + 2), alpha)
        table[~core, k] = _invert(x[~core], ray, 0.125 * ray, alpha)
    return table


def _real_axis(end: float) -> tuple[Any, Any]:
    """Gauss-Legendre nodes and weights, in panels that shrink towards the cusp at 0."""
    edges = np.concatenate(([0], 2 * 4.0 ** np.arange(-6, 0), np.arange(2, end + 3, 3)))
    nodes, weights = np.polynomial.legendre.leggauss(12)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()


def _invert(x: Any, t: Any, weights: Any, alpha: float) -> Any:
    """R by Fourier inversion along the contour `t`; limits are taken a small step away."""
    alpha -= 1e-6 * (alpha in (1, 2))
    beta = np.linspace(-1, 1, BETA_NODES)[:, None, None]
    share = np.linspace(0, 1, SHARE_NODES).clip(1e-6, 1 - 1e-12)[:, None]
    skew = math.tan(math.pi * alpha / 2) * (t**alpha - t) + PEAK_SHIFT * (2 - alpha) * t
    stable = t**alpha - 1j * beta * skew
    excess = -share * stable - np.expm1(2 / alpha * np.log1p(-share)) * t * t
    spill = np.maximum(excess.real - 50, 0)  # keeps the product finite where exp(-t^2) underflows
    remainder = np.exp(spill - t * t) * np.expm1(excess - spill) / (share * (2 - alpha))
    waves = np.exp(-1j * x[:, None, None] * t) * (-1j * t) ** np.arange(4)[:, None] * weights
    left = np.ascontiguousarray(waves.conj()).view(float).reshape(4 * len(x), -1)
    right = remainder.view(float).reshape(BETA_NODES * SHARE_NODES, -1)
    for matrix in (left, right):
        matrix[np.abs(matrix) < 1e-100] = 0  # subnormal numbers are very slow
    values = left @ right.T / math.pi
    return values.reshape(len(x), 4, BETA_NODES, SHARE_NODES).transpose(0, 2, 3, 1)
