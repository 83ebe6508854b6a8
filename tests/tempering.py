"""Evidences by brute force, for posteriors with many narrow modes.

Two large populations are tempered towards the posterior: one from the prior, and one from a wide
box in which every frequency and coherence is about as likely as any other. One importance sample
about all their modes then gives the evidence. Only the likelihood is the package's.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln, logsumexp

from qso_dask.inference.integrand import Integrand
from qso_dask.inference.searches.frequencies import Frequencies
from qso_dask.models.likelihood import Likelihood
from tests.truth import heavy_groups, log_normal_density

LN10 = np.log(10)
FREEDOM = 6
PERIODS = {"period": 1, "ar_time": 2 * np.pi}
"""What turns each of these into a period."""


def normal(x, centre, sd):
    return -0.5 * ((x - centre) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def within(x, low, high):
    return np.where((low <= x) & (x <= high), -np.log(high - low), -np.inf)


class Problem:
    """The coordinates: ln of each noise parameter, ln of each frequency, then any linear ones.

    A period counts as a frequency. `dho` and `carma_2_1` take their rms, frequency and coherence
    time in place of sigma, tau and damping, a change whose Jacobian is 1. `arch` takes its logit.
    """

    def __init__(self, model, curve, priors, spacing):
        self.spacing = spacing
        self.model, self.curve, self.priors = model, curve, priors.for_model(model, curve.baseline)
        self.posterior = Integrand(Likelihood(model, curve), self.priors)
        self.stems = [p.stem for p in model.noise] + ["period"] * model.mean.count
        self.rings = "damping" in self.stems
        self.waves = [1] if self.rings else [k for k, s in enumerate(self.stems) if s in PERIODS]
        self.linear = [] if model.linear else list(self.posterior.linear_sd)
        self.grid = Frequencies(curve, self.priors["period"]) if model.periodic else None
        spread, days = np.log(curve.mag.std() + curve.mag_err.min()), np.log(curve.baseline)
        boxes = {
            "sigma": (spread - 9, spread + 1),
            "tau": (-2, days + 4),
            "coherence": (0, days + 4),
        }
        boxes |= {"sigma_ratio": (-9, 2), "error_scale": (-1, 1), "arch": (-5, 12)}
        boxes |= {"ar_time": (-days - 1, np.log(4)), "ar_damping": (-9, 3)}
        boxes |= {"ma_time": (-4, days + 2), "ma_damping": (-5, 4)}
        self.box = [boxes.get(stem, (spread - 6, spread + 1)) for stem in self.stems]
        if self.rings:
            self.box[:3] = (spread - 4, spread + 1.5), (-days - 1, np.log(4)), (0, days + 4)
        for k, stem in enumerate(self.stems):
            if hasattr(prior := self.priors[stem], "low") and prior.low > 0:
                ends = np.log([prior.low, prior.high])
                self.box[k] = tuple(-ends[::-1] if stem == "period" else ends)
        self.box += [tuple(3 * np.exp(spread) * np.array([-1, 1]))] * len(self.linear)

    def logs(self, x):
        logs = x[: len(self.stems)].copy()
        if "arch" in self.stems:
            logs[1] = -np.logaddexp(0, -x[1])
        if self.rings:
            logs[2] = -np.log(2 * np.pi) - x[1] - x[2]
            logs[1] = logs[2] - np.log(np.pi) - x[1]
            logs[0] = x[0] + (np.log(2) - logs[1]) / 2
        else:
            for k in self.waves:
                logs[k] = -x[k] - np.log(PERIODS[self.stems[k]])
        return logs

    def log_prior(self, x):
        total = -np.logaddexp(0, x[1]) if "arch" in self.stems else np.zeros(x.shape[1])
        logs = self.logs(x)
        for group in heavy_groups(self.model, self.priors):
            own = [self.priors[self.stems[k]] for k in group]
            total += log_normal_density(own, logs[group] / LN10) - len(group) * np.log(LN10)
        for stem, ln in zip(self.stems, logs, strict=True):
            prior = self.priors[stem]
            if prior.family == "lognormal":
                total += normal(ln, prior.log10_mean * LN10, prior.log10_sd * LN10)
            elif prior.family == "loguniform":
                total += within(ln, np.log(prior.low), np.log(prior.high))
            elif prior.family == "uniform":
                total += within(np.exp(ln), prior.low, prior.high) + ln
            elif prior.family == "periodogram":
                inside = np.isfinite(within(np.exp(ln), prior.low, prior.high))
                total += np.where(inside, self.grid.log_prior(np.exp(-ln)) - ln, -np.inf)
        for sd, row in zip(self.linear, x[len(self.stems) :], strict=True):
            total += normal(row, 0, sd) if np.isfinite(sd) else 0
        return total

    def log_likelihood(self, x):
        values, n = np.exp(self.logs(x)), len(self.model.noise)
        linear = np.ascontiguousarray(x[len(self.stems) :])
        found = self.posterior.evaluate(values[:n], 1 / values[n:], linear).log_density
        return np.where(np.isfinite(found), found, -1e30)

    def log_box(self, x):
        """Half of the frequencies are even in ln, and half in the frequency itself."""
        rows = [within(row, *ends) for row, ends in zip(x, self.box, strict=True)]
        for k in self.waves:
            even = within(np.exp(x[k]), *np.exp(self.box[k])) + x[k]
            rows[k] = np.logaddexp(rows[k], even) - np.log(2)
        return np.sum(rows, axis=0)

    def from_box(self, rng, size):
        x = np.array([rng.uniform(*ends, size) for ends in self.box])
        for k in self.waves:
            x[k] = np.where(
                rng.random(size) < 0.5, x[k], np.log(rng.uniform(*np.exp(self.box[k]), size))
            )
        return x

    def cells(self, x):
        """Frequencies in cycles over the baseline; 0 for an oscillator that does not ring."""
        cycles = np.exp(x[self.waves].clip(max=10)) * self.curve.baseline
        return cycles * (x[1] + x[2] > 0) if self.rings else cycles


def _temper(problem, x, start, end, rng, moves):
    """Take the population `x` from one ln density to another; `start` and `end` come as a pair."""
    size, power = x.shape[1], 0.0
    ends = _heights(problem, x, start, end)
    while power < 1:
        gain = np.maximum(ends[1] - ends[0], -1e30)
        gain -= gain.max()

        def surplus(step, gain=gain):
            weight = np.exp(step * gain)
            return weight.sum() ** 2 / (weight @ weight) - 0.6 * np.count_nonzero(gain > -1e29)

        step = (
            1 - power
            if surplus(1 - power) >= 0
            else brentq(surplus, 1e-20, 1 - power, rtol=0.02, xtol=1e-22)
        )
        power = 1.0 if step == 1 - power else power + step
        total = np.exp(step * gain).cumsum()
        kept = np.searchsorted(total, (np.arange(size) + rng.random()) * total[-1] / size)
        x, ends = x[:, kept], ends[:, kept]
        for move in range(moves):
            trial, correction = _proposed(problem, x, rng, move % 6)
            found = _heights(problem, trial, start, end)
            ratio = np.array([1 - power, power]) @ (np.maximum(found, -1e30) - ends) + correction
            taken = np.log(rng.random(size)) < ratio
            x[:, taken], ends[:, taken] = trial[:, taken], found[:, taken]
    return x


def _heights(problem, x, *densities):
    likelihood = problem.log_likelihood(x)
    return np.array([np.maximum(density(x, likelihood), -1e30) for density in densities])


def _proposed(problem, x, rng, move):
    """A new frequency, an alias, or a step along the difference of two neighbours."""
    size = x.shape[1]
    if move == 3:
        trial, k = x.copy(), problem.waves[rng.integers(len(problem.waves))]
        reach = np.exp(problem.box[k][1]) * problem.spacing
        step = np.round(2 * (1 + reach) ** rng.random(size) - 1) * rng.choice([-1, 1], size)
        alias = np.exp(x[k]) + step / problem.spacing
        trial[k] = np.log(np.abs(alias) + 1e-300)
        if len(problem.linear) == 3:
            trial[-1] *= np.sign(alias)
        return trial, x[k] - trial[k]
    if move == 0:
        trial, k = x.copy(), problem.waves[rng.integers(len(problem.waves))]
        trial[k] = problem.from_box(rng, size)[k]
        low, high = problem.box[k]
        old, new = (np.logaddexp(-np.log(high - low), row - high) for row in (x[k], trial[k]))
        return trial, np.where((low <= x[k]) & (x[k] <= high), old - new, -np.inf)
    order = np.lexsort((rng.random(size), *problem.cells(x).round()[::-1]))
    rank, reach = np.argsort(order), 30 if move % 3 == 1 else size
    one, other = order[(rank + rng.integers(-reach, reach, (2, size))) % size]
    scale = 10 ** rng.uniform(-1 if reach == 30 else -2, 0, size)
    return x + scale * (x[:, one] - x[:, other]) + 1e-7 * rng.standard_normal(x.shape), 0.0


def _groups(cycles, x, members):
    """Split at the gaps in frequency, and then halve large groups along their longest axis."""
    for row in cycles:
        members = members[np.argsort(row[members])]
        if (cuts := np.flatnonzero(np.diff(row[members]) > 0.3)).size:
            return [g for part in np.split(members, cuts + 1) for g in _groups(cycles, x, part)]
    if len(members) < 400:
        return [members]
    scaled = (x[:, members].T - x[:, members].mean(axis=1)) / (x[:, members].std(axis=1) + 1e-12)
    along = scaled @ np.linalg.eigh(scaled.T @ scaled)[1][:, -1]
    halves = np.array_split(members[np.argsort(along)], 2)
    return [g for part in halves for g in _groups(cycles, x, part)]


def _importance(problem, populations, rng, size):
    """Points, and their ln weights, from a Student-t about each group and one about them all."""
    parts, d = [], len(problem.box)
    for x in populations:
        groups = _groups(problem.cells(x), x, np.arange(x.shape[1]))
        groups = sorted(groups, key=len)[-500:]
        # Peaks are alike in frequency, not in its ln. Small groups borrow the common shape.
        centres = [x[:, g].mean(axis=1) for g in groups]
        units = np.ones((len(groups), d))
        units[:, problem.waves] = np.exp(-np.array(centres)[:, problem.waves].clip(max=10))
        offsets = [(x[:, g].T - c) / u for g, c, u in zip(groups, centres, units, strict=True)]
        pooled = np.vstack(offsets)
        common = pooled.T @ pooled / len(pooled)
        for own, centre, unit in zip(offsets, centres, units, strict=True):
            shape = (own.T @ own + 10 * common) / (len(own) + 10) * np.outer(unit, unit)
            parts.append((len(own) ** 0.8, centre, 1.5 * shape))
        parts.append((0.05 * sum(len(g) ** 0.8 for g in groups), x.mean(axis=1), np.cov(x)))
    shares = np.array([part[0] for part in parts])
    counts = np.ceil(size * shares / shares.sum()).astype(int)
    factors = [
        np.linalg.cholesky(
            part[2] + 1e-16 * np.eye(d) + 1e-9 * np.diag(np.diag(np.atleast_2d(part[2])))
        )
        for part in parts
    ]
    x = np.hstack(
        [
            part[1][:, None]
            + factor @ rng.standard_normal((d, n)) / np.sqrt(rng.chisquare(FREEDOM, n) / FREEDOM)
            for part, factor, n in zip(parts, factors, counts, strict=True)
        ]
    )
    density, half = np.zeros(x.shape[1]), (FREEDOM + d) / 2
    for part, factor, n in zip(parts, factors, counts, strict=True):
        white = np.linalg.inv(factor) @ (x - part[1][:, None])
        density += n / np.diag(factor).prod() * (1 + (white**2).sum(axis=0) / FREEDOM) ** -half
    constant = gammaln(half) - gammaln(FREEDOM / 2) - d / 2 * np.log(FREEDOM * np.pi)
    prior = problem.log_prior(x)
    height = np.where(np.isfinite(prior), prior + problem.log_likelihood(x), -np.inf)
    return x, height - np.log(density) - constant


def tempered_evidence(model, curve, priors, spacing=1.0, seed=0, size=6000):
    """log10 evidence and its error, for a model with a sinusoid or an oscillator.

    The epochs are close to multiples of `spacing` days, which tells where the aliases are.
    """
    problem, rng = Problem(model, curve, priors, spacing), np.random.default_rng(seed)

    def box(x, _):
        return problem.log_box(x)

    def fitted_box(x, likelihood):
        return problem.log_box(x) + likelihood

    def prior(x, _):  # a flat level is held within the box
        level = [within(x[k], *problem.box[k]) for k in range(len(problem.stems), len(x))]
        return problem.log_prior(x) + sum(level[:1])

    def posterior(x, likelihood):
        return problem.log_prior(x) + likelihood

    with np.errstate(all="ignore"):
        wide = _temper(problem, problem.from_box(rng, size), box, fitted_box, rng, moves=6)
        usual = _temper(problem, problem.from_box(rng, size), box, prior, rng, moves=3)
        populations = [
            _temper(problem, wide, fitted_box, posterior, rng, moves=6),
            _temper(problem, usual, prior, posterior, rng, moves=6),
        ]
        for _ in range(3):
            if len(problem.waves) == 2:  # either order
                populations = [np.hstack((x[:, ::2], x[::-1, 1::2])) for x in populations]
            x, log_weight = _importance(problem, populations, rng, 8 * size)
            weight = np.exp(log_weight - logsumexp(log_weight))
            error = np.sqrt(weight @ weight) / LN10
            if error < 0.007:
                break
            drawn = x[:, rng.choice(len(weight), size, p=weight)]
            populations = [*populations[:2], _temper(problem, drawn, posterior, posterior, rng, 12)]
    return logsumexp(log_weight) / LN10, error
