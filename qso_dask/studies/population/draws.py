"""Each curve's posterior draws, made on the workers and read a block at a time."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats, Indices
from qso_dask.engine.trials import Outcomes
from qso_dask.inference import cost
from qso_dask.inference.hierarchy import Bell, Sample, bells_of
from qso_dask.inference.learning import refuse_artefact
from qso_dask.inference.plan import USUAL_EPOCHS
from qso_dask.inference.posterior import find_posterior
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.families import Flat, LogNormal, Normal, plain
from qso_dask.models.model import Model
from qso_dask.models.priors import OU_STEMS, Priors
from qso_dask.studies.population.columns import Design

DRAWS = 256
"""For each curve, at the usual effort; twice as many where other parameters are fitted too."""
COPIES = 4
"""Draws of all the parameters, from which copies of the curve are simulated."""
TO_REST_FRAME = np.array([0.5, -1.0])
"""The powers of 1 + redshift that multiply sigma and tau."""

_TRIAL = np.dtype(
    [("row", "i8"), ("centre", "f4", 2), ("width", "f4", 2), ("tie", "f4"), ("lag", "f4", 2)]
)
"""The interim prior in the observer's frame: on log10 of sigma and tau, which `tie` correlates;
and the centre and width of that on any lag."""
_TARGET_ERROR, _MOST_OUTLIERS = 0.05, 0.5
_BLOCK_DRAWS, _KEPT_VALUES = 2**19, 2**25

Others = Sequence[Mapping[str, Any]]
"""The priors of the parameters that depend on no column, in groups that share a tail."""
Compute = Callable[[Sequence[tuple[Any, Any]], str], list[Outcomes]]
"""Does some experiments' trials on the workers, under the name of a stage."""


def has_lag(model: Model) -> bool:
    """A lag is drawn as it is, and all else as log10."""
    return model.takes_bands and "lag" in model.names


@dataclass(frozen=True, eq=False)
class InterimDraws:
    """An experiment. Its draws come in two independent halves, which give their own error."""

    model: Model
    priors: Priors
    others: Others
    seed: int
    effort: int

    label: ClassVar[str] = "draws"

    @property
    def size(self) -> int:
        return DRAWS * self.effort * (2 if self.others else 1)

    @property
    def stems(self) -> tuple[str, ...]:
        lag = ["lag"] * has_lag(self.model)
        return (*OU_STEMS, *lag, *(name for group in self.others for name in group))

    @property
    def outputs(self) -> Sequence[str]:
        drawn = [stem for stem in self.stems for _ in range(self.size)]
        return ["weight of the first half", *drawn, *self.model.names * COPIES]

    def describe(self) -> Any:
        model, interim = (
            self.model,
            {n: plain(x) for group in self.others for n, x in group.items()},
        )
        priors = self.priors.describe(model) | interim
        return [self.label, model.describe(), priors, self.seed, self.effort, self.size]

    def seconds(self, n_epochs: Floats, baseline: Floats) -> tuple[Floats, Floats]:
        each = cost.seconds(self.model, n_epochs, baseline, EstimatorSettings(), self.priors)
        return np.zeros(len(each)), self.effort * each

    def __call__(self, curve: LightCurve, trial: np.void) -> Any:
        model, centre, width, tie = self.model, trial["centre"], trial["width"], float(trial["tie"])
        priors = self.priors.for_model(model, curve.baseline) | {"mean": Flat()}
        priors |= {name: own for group in self.others for name, own in group.items()}
        if lagged := has_lag(model):
            priors["lag"] = Normal(mean=trial["lag"][0], sd=trial["lag"][1])
        for k, stem in enumerate(OU_STEMS):
            priors[stem] = LogNormal(log10_mean=centre[k], log10_sd=width[k])
        names = [parameter.name for parameter in model.noise]
        rows = [names.index(stem) for stem in self.stems]

        def tilt(noise: Floats) -> Floats:
            x, y = (np.log10(noise[rows[:2]] + 1e-300) - centre[:, None]) / width[:, None]
            log_factor = (x * y - (0.5 * tie) * (x * x + y * y)) * (tie / (1 - tie * tie))
            if "outlier_fraction" in names:
                log_factor[noise[names.index("outlier_fraction")] > _MOST_OUTLIERS] = -np.inf
            return np.asarray(log_factor)

        settings = EstimatorSettings(target_error=_TARGET_ERROR, seed=self.seed)
        refuse_artefact(curve)
        brief = self.effort == 1 and len(curve) <= USUAL_EPOCHS and len(names) == 2
        found = find_posterior(curve, model, priors, settings, self.effort, brief, tilt)
        points, weight = found.integral.batch.points, found.weight
        drawn = points.noise[rows]
        # Evenly spread along tau, of which a curve knows least, few draws stand for many.
        order, half = np.argsort(drawn[1]), self.size // 2
        if lagged:
            order = order[np.lexsort((drawn[2, order], np.arange(len(order)) * 16 // len(order)))]
        halves = order[np.argsort(order % 2 == 1, kind="stable")]
        running = weight[halves].reshape(2, -1).cumsum(axis=1)
        rng = np.random.default_rng([self.seed, curve.digest])
        marks = (np.arange(half) + rng.random((2, half))) * (running[:, -1:] / half)
        places = [np.searchsorted(running[k, :-1], marks[k]) + k * running.shape[1] for k in (0, 1)]
        chosen = halves[np.concatenate(places)]
        whole = found.integrand.likelihood.to_values(
            points.take(chosen[rng.integers(self.size, size=COPIES)])
        )
        scales = np.not_equal(self.stems, "lag")[:, None]
        drawn = np.log10(drawn[:, chosen], out=drawn[:, chosen], where=scales)
        parts = running[0, -1:], drawn.ravel(), whole.T.ravel()
        return np.concatenate(parts, dtype=np.float32)


class Block(NamedTuple):
    places: Indices
    """Among the curves of the design."""
    sample: Sample
    """In the rest frame."""
    copies: Floats
    """Over (curve, copy, parameter of the model)."""

    def halves(self) -> Iterator[Sample]:
        draws, log_interim = self.sample.draws, self.sample.log_interim
        for own in np.split(np.arange(draws.shape[2]), 2):
            yield replace(
                self.sample, draws=draws.take(own, 2), log_interim=log_interim.take(own, 1)
            )


class _Round(NamedTuple):
    places: Indices
    trials: Any
    experiment: InterimDraws
    outcomes: Outcomes


class Draws:
    """The latest of each curve. A small survey's stay in memory."""

    def __init__(
        self, design: Design, model: Model, priors: Priors, seed: int, compute: Compute
    ) -> None:
        self.design, self.model, self._compute = design, model, compute
        self._priors, self._seed = priors, seed
        self.rounds: list[_Round] = []
        self.count, self.left_out = 0, design.left_out
        """How many curves have draws, and why the others have none."""
        self._latest = np.full(len(design.rows), -1, np.int8)
        self._kept: list[Block] | None = None

    def draw(
        self, places: Indices, bells: Sequence[Bell], others: Others, effort: int, stage: str
    ) -> None:
        """Draw for these curves. `bells` are the interim priors of sigma and tau and of any lag."""
        trials, (interim, *lags) = np.zeros(len(places), _TRIAL), bells
        for _, centre, variance in lags:
            pair = np.broadcast_arrays(centre[..., 0], np.sqrt(variance[..., 0, 0]))
            trials["lag"] = (np.transpose(pair) * self.design.stretch[places, None]).round(3)
        width = np.sqrt(np.diagonal(interim.covariance, 0, -2, -1))
        trials["row"], trials["width"] = self.design.rows[places], width.round(3).clip(0.002, 3)
        trials["centre"] = (interim.centre - self.shift(places)).round(3).clip(-10, 10)
        trials["tie"] = (interim.covariance[..., 0, 1] / width.prod(axis=-1)).round(3)
        seed = (self._seed + len(self.rounds)) % 2**63
        experiment = InterimDraws(self.model, self._priors, others, seed, effort)
        (outcomes,) = self._compute([(experiment, trials)], stage)
        self._latest[places], self._kept = len(self.rounds), None
        self.rounds.append(_Round(places, trials, experiment, outcomes))
        fits = (self._latest >= 0).sum() * len(experiment.outputs) <= _KEPT_VALUES
        causes, kept, self.count = Counter[str](), list[Block](), 0
        for block in self._read(causes):
            self.count += len(block.places)
            kept += [block] * int(fits)
        self._kept, self.left_out = kept if fits else None, dict(self.design.left_out)
        if causes:
            self.left_out[f"that failed, as with: {causes.most_common(1)[0][0]}"] = causes.total()

    def shift(self, places: Any) -> Floats:
        """What takes log10 of sigma and tau to the rest frame."""
        return np.log10(self.design.stretch[places, None]) * TO_REST_FRAME

    def __iter__(self) -> Iterator[Block]:
        return self._read(Counter()) if self._kept is None else iter(self._kept)

    def samples(self) -> Iterator[Sample]:
        return (block.sample for block in self)

    def _read(self, failures: Counter[str]) -> Iterator[Block]:
        for number, own in enumerate(self.rounds):
            size = own.experiment.size
            blocks = own.outcomes.blocks(_BLOCK_DRAWS // size) if number in self._latest else ()
            for among, values, causes in blocks:
                failed, current = np.isnan(values[:, 0]), self._latest[own.places[among]] == number
                failures.update(np.array(causes, str)[current[failed]].tolist())
                if (good := current & ~failed).any():
                    yield self._block(
                        own.places[among[good]],
                        own.trials[among[good]],
                        values[good],
                        own.experiment,
                    )

    def _block(self, places: Indices, trials: Any, values: Floats, made: InterimDraws) -> Block:
        first, draws, copies = np.split(values, [1, 1 + len(made.stems) * made.size], axis=1)
        shift, (terms, doubt) = self.shift(places), self.design.terms(places)
        width = trials["width"].astype(float)
        ties = np.where(np.eye(2, dtype=bool), 1, trials["tie"][:, None, None])
        interim = [[Bell(1.0, trials["centre"] + shift, ties * width[:, None] * width[:, :, None])]]
        draws = draws.reshape(len(places), -1, made.size).copy()
        draws[:, :2] += shift[:, :, None]
        if has_lag(self.model):
            stretch = self.design.stretch[places, None]
            draws[:, 2], lag = draws[:, 2] / stretch, trials["lag"] / stretch
            interim.append([Bell(1.0, lag[:, :1], lag[:, 1:, None] ** 2)])
        interim += [bells_of([*group.values()]) for group in made.others]
        sample = Sample.under(interim, draws, terms=terms, doubt=doubt)
        halves = np.log(2 * np.hstack((first, 1 - first)).clip(1e-9))
        sample.log_interim[:] -= halves.repeat(made.size // 2, axis=1)
        return Block(places, sample, copies.reshape(len(places), COPIES, -1).copy())
