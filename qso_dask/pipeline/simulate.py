"""A simulated survey, written as a curve store with its truth."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field

from qso_dask.curves import cadences
from qso_dask.curves.cadences import Cadence
from qso_dask.curves.curve import MAX_EPOCHS, MIN_EPOCHS
from qso_dask.curves.options import Cuts, IngestOptions, flag
from qso_dask.curves.rows import (
    BLOCK_ROWS,
    MAX_BLOCK_CURVES,
    ROW,
    Block,
    Indices,
    Mask,
    Progress,
    Reason,
    reject,
)
from qso_dask.curves.store import CurveStore
from qso_dask.curves.store_writer import StoreWriter, scratch_beside
from qso_dask.curves.summary import counted
from qso_dask.errors import InputError
from qso_dask.models.model import Model
from qso_dask.models.population import (
    TRUE_MODEL,
    Population,
    Shares,
    Simulated,
    Values,
    can_run_away,
)
from qso_dask.models.priors import Priors, PriorsSource, load_priors
from qso_dask.pipeline import truth
from qso_dask.yaml_file import Strict, validate

STRIPE82_LIKE, PLAIN = "stripe82-like", ("random", "even")
DEFAULT_COUNT, MAX_COUNT = 1000, 100_000_000

_LARGEST_MAG = 1e100
"""Beyond this a magnitude has overflowed, or its square soon would."""
_NO_CUTS = Cuts(max_error=None, max_deviation=None, max_gap=None, keep_repeats=True)
_PLAIN_OPTIONS = {"epochs", "baseline", "error"}
_TEXT = np.dtypes.StringDType()

Column = tuple[NDArray[Any], Indices, dict[str, Any]]
"""A per-object column, as values, each curve's place among them, and attributes."""


class Design(Strict):
    """The numbers among the options of `simulate`."""

    count: int | None = Field(default=None, ge=1, le=MAX_COUNT)
    epochs: int = Field(default=100, ge=2, le=MAX_EPOCHS)
    baseline: float = Field(default=3000.0, gt=0)
    error: float = Field(default=0.02, gt=0)
    misstate_errors: float = Field(default=1.0, gt=0)
    statistic: Literal["best_fit", "median"] = "best_fit"
    seed: int = Field(default=0, ge=0)


def simulate(
    out: str | os.PathLike[str],
    models: Shares = "ou",
    *,
    count: int | None = None,
    priors: PriorsSource | Mapping[str, Priors] = None,
    values: Values | None = None,
    fits: str | os.PathLike[str] | None = None,
    statistic: str | None = None,
    cadence: Any = None,
    epochs: int | None = None,
    baseline: float | None = None,
    error: float | None = None,
    misstate_errors: float = 1.0,
    seed: int = 0,
    options: IngestOptions | None = None,
    progress: Progress | None = None,
    **reading_options: Any,
) -> CurveStore:
    """Write a new curve store of simulated curves at `out`, for `run`. Nothing in it is cut.

    The arguments are the options of `qso-dask simulate`; `values` is its `--set`. For example
    `simulate("sim.zarr", {"ou": 9, "sinusoid_ou": 1}, values={"period": (2, 100)})`.
    `cadence` is "stripe82-like", "random", "even", a run's folder, or any source of `ingest`,
    to which the reading options apply.
    """
    numbers = {"count": count, "epochs": epochs, "baseline": baseline, "error": error}
    numbers |= {"misstate_errors": misstate_errors, "seed": seed}
    given = {n: x for n, x in {**numbers, "statistic": statistic}.items() if x is not None}
    design = validate(given, Design, "In the options")
    chosen = (options or IngestOptions()).given | reading_options
    reading = validate(chosen, IngestOptions, "In the reading options")
    if fits is not None and priors is not None:
        raise InputError("The parameters come from --fits or from --priors; give one of them")
    if fits is None and statistic is not None:
        raise InputError("--statistic chooses among the values of --fits; give that too")
    loaded = priors if isinstance(priors, Mapping) else load_priors(priors)
    population = Population.of(models, loaded, values or {})
    if cadence is None:
        cadence = PLAIN[0] if given.keys() & _PLAIN_OPTIONS else fits or STRIPE82_LIKE
    synthetic = isinstance(cadence, str) and cadence in (STRIPE82_LIKE, *PLAIN)
    if not (synthetic and cadence in PLAIN) and (strays := given.keys() & _PLAIN_OPTIONS):
        raise InputError(f"{flag(min(strays))} is for --cadence {' or '.join(PLAIN)}")
    if synthetic and reading.given:
        raise InputError(f"{flag(min(reading.given))} is for a --cadence that names real curves")

    progress = progress or (lambda stage, done, total: None)
    survey = _Survey(population, design, np.random.default_rng(design.seed))
    run = None if fits is None else _Fits(fits, list(population.shares), design.statistic)
    with scratch_beside(Path(out)) as scratch:
        source = cadence if synthetic else _real_curves(cadence, reading, scratch, progress)
        survey.write(scratch / "store", source, run, progress)
        (scratch / "store").rename(out)
    return CurveStore.open(out)


def _real_curves(
    source: Any, reading: IngestOptions, scratch: Path, progress: Progress
) -> CurveStore:
    from qso_dask.pipeline.ingest import ingest
    from qso_dask.survey.folder import RunFolder

    if isinstance(source, str | os.PathLike):
        if (run := RunFolder.find(source)).results.exists():
            source = run.curves
        if not reading.given and (Path(source) / "zarr.json").exists():
            return CurveStore.open(source)
    return ingest(source, scratch / "cadences.zarr", reading, progress)


class _Fits:
    """The fits of some models in a run."""

    def __init__(self, path: str | os.PathLike[str], models: list[Model], statistic: str) -> None:
        from qso_dask.analysis.blocks import Evidences
        from qso_dask.analysis.run import Run

        self.run, self._models, self._statistic = Run(path), models, statistic
        self.fitted = Evidences(self.run.results, [model.name for model in models]).complete()
        self.ids = self.run.results["curve"].values

    def of(self, rows: Indices, places: Indices) -> Iterator[dict[str, float]]:
        """For each of the run's `rows`, its fit of the model at that place."""
        for start in range(0, len(rows), MAX_BLOCK_CURVES):
            block = slice(start, start + MAX_BLOCK_CURVES)
            each = [
                self._of(m, rows[block][places[block] == k]) for k, m in enumerate(self._models)
            ]
            yield from (next(each[place]) for place in places[block].tolist())

    def _of(self, model: Model, rows: Indices) -> Iterator[dict[str, float]]:
        names = [parameter.name for parameter in model.parameters]
        fits = self.run.fits(model)[names].sel(statistic=self._statistic).isel(curve=rows)
        for values in zip(*(fits[name].values.tolist() for name in names), strict=True):
            yield dict(zip(names, values, strict=True))


@dataclass
class _Survey:
    population: Population
    design: Design
    rng: Generator
    notes: list[str] = field(default_factory=list)
    columns: dict[str, Column] = field(default_factory=dict)

    def write(
        self, path: Path, source: str | CurveStore, fits: _Fits | None, progress: Progress
    ) -> None:
        real, models = isinstance(source, CurveStore), list(self.population.shares)
        count, rows = self.design.count or DEFAULT_COUNT, None
        if isinstance(source, CurveStore):
            paired = fits is not None and fits.run.results.input_digest == source.attrs["digest"]
            lent = self._lend_cadences(source, fits.fitted if fits and paired else True)
            count, rows, timing = (
                len(lent),
                lent if paired else None,
                cadences.observed(source, lent),
            )
        else:
            timing = self._synthetic(source)
        places = self.population.assign(count, self.rng)
        names = np.array([model.name for model in models], _TEXT)
        self.columns[TRUE_MODEL] = names, places, {"description": "The simulated model"}
        self._describe(places)
        fitted = self._lend_fits(fits, rows, places) if fits else repeat(None)
        drawn = (
            (models[place], self.population.draw(models[place], cadence, self.rng, fit))
            for place, cadence, fit in zip(places, timing, fitted, strict=False)
        )
        writer = StoreWriter(path)
        self._write_curves(writer, drawn, count, path.parent, progress)
        writer.close(self._attributes(source.attrs if real else {}))  # type: ignore[union-attr]

    def _synthetic(self, kind: str) -> Iterator[Cadence]:
        if kind == STRIPE82_LIKE:
            self.notes.append("Cadence: like Stripe 82's")
            return cadences.stripe82_like(self.rng)
        epochs, baseline, error = self.design.epochs, self.design.baseline, self.design.error
        self.notes.append(f"Cadence: {epochs:,} {kind} epochs in {baseline:g} d, of {error:g} mag")
        return cadences.plain(self.rng, epochs, baseline, error, even=kind == "even")

    def _lend_cadences(self, store: CurveStore, allowed: Mask | bool) -> Indices:
        usable = allowed & (store.objects["n_epochs"] >= MIN_EPOCHS)
        usable &= store.objects["baseline"] > self.population.shortest_baseline()
        if not usable.any():
            lacking = ", a long enough baseline" + ("" if allowed is True else " and every fit")
            raise InputError(
                f"No curve of {store.attrs['source']} has {MIN_EPOCHS} epochs{lacking}"
            )
        rows = self._spread(usable, self.design.count or int(usable.sum()))
        about = {"description": "The curve whose times and errors were taken"}
        self.columns["cadence_of"] = store.ids, rows, about
        if "redshift" in store.objects:
            about = store.column_attributes("redshift")
            self.columns["redshift"] = store.objects["redshift"], rows, about
        self.notes.append(
            f"Cadences: from {usable.sum():,} usable curves of the {len(store):,} in "
            f"{store.attrs['source']}"
        )
        return rows

    def _lend_fits(
        self, fits: _Fits, rows: Indices | None, places: Indices
    ) -> Iterator[dict[str, float]]:
        if not fits.fitted.any():
            raise InputError(f"No curve of {fits.run.folder.path} has a fit of every model yet")
        rows = self._spread(fits.fitted, len(places)) if rows is None else rows
        about = {"description": "The curve whose fit was taken"}
        self.columns["fit_of"] = fits.ids.astype(_TEXT), rows, about
        self.notes.append(f"Parameters: {self.design.statistic} in {fits.run.folder.path.name}")
        return fits.of(rows, places)

    def _spread(self, usable: Mask, count: int) -> Indices:
        """`count` rising rows, of which none comes twice until all have come once."""
        rows = np.flatnonzero(usable)
        times = np.full(rows.size, count // rows.size)
        times[self.rng.choice(rows.size, count % rows.size, replace=False)] += 1
        return rows.repeat(times)

    def _describe(self, places: Indices) -> None:
        models, factor = self.population.shares, self.design.misstate_errors
        counts = zip(models, np.bincount(places, minlength=len(models)), strict=True)
        self.notes.append("Models: " + ", ".join(f"{n:,} {model.name}" for model, n in counts))
        for model, ranges in self.population.ranges.items():
            ends = {n: ":".join(dict.fromkeys(f"{x:g}" for x in r[:2])) for n, r in ranges.items()}
            if ends:
                self.notes.append(f"Set in {model}: " + ", ".join(map("=".join, ends.items())))
        if factor != 1:
            about = {"description": "The stated error bars over the true ones"}
            self.columns["error_factor"] = np.array([factor]), np.zeros_like(places), about
            self.notes.append(f"The error bars are {factor:g} times the true ones")
        if explosive := [model.name for model in models if can_run_away(model)]:
            self.notes.append(
                f"{' and '.join(explosive)} can run away, to thousands of magnitudes and more, "
                "where the two coefficients add up to over 1. Such curves are kept as drawn"
            )

    def _write_curves(
        self,
        writer: StoreWriter,
        drawn: Iterator[tuple[Model, Simulated]],
        count: int,
        scratch: Path,
        progress: Progress,
    ) -> None:
        """The true parameters wait on disk, since the store takes each column whole."""
        parameters, done = truth.parameter_columns(self.population.shares), 0
        strays: Counter[str] = Counter()
        for batch in _batches(drawn):
            ids = [truth.curve_id(done + k, count) for k in range(len(batch))]
            kept, lost = _blocks([curve for _, curve in batch], self.design.misstate_errors)
            writer.append(ids, kept, lost)
            far = np.abs(kept.rows["mag"] - kept.median(kept.rows["mag"])) > Cuts().max_deviation
            strays.update(far=int((kept.sum(far) > 0).sum()), lost=int((lost.counts > 0).sum()))
            pairs = [(model, curve.values) for model, curve in batch]
            for name, values in truth.parameter_values(parameters, pairs).items():
                with (scratch / name).open("ab") as file:
                    values.tofile(file)
            done += len(batch)
            progress("Simulating", done, count)
        for name, (values, places, attributes) in self.columns.items():
            writer.add_column(name, values[places], attributes)
        for name, attributes in parameters.items():
            writer.add_column(name, np.fromfile(scratch / name), attributes)
        if strays["far"]:
            self.notes.append(
                f"Over {Cuts().max_deviation:g} mag from the median, and not cut: "
                f"epochs of {counted(strays['far'], 'curve')}"
            )
        if strays["lost"]:
            self.notes.append(
                f"Ran away beyond {_LARGEST_MAG:g} mag: {counted(strays['lost'], 'curve')}, whose "
                "overflowing epochs are the dropped rows"
            )

    def _attributes(self, real: Mapping[str, Any]) -> dict[str, Any]:
        summary: dict[str, Any] = {"read_as": [], "options": [], "skipped_files": []}
        return {
            "source": f"seed {self.design.seed}",
            "simulated": True,
            "band": real.get("band"),
            "time_system": real.get("time_system", "days"),
            "cuts": _NO_CUTS.model_dump(mode="json") | {"survey_time_range": None},
            "options": {},
            "skipped_files": [],
            "summary": summary | {"unread_rows": {}, "left_out": {}, "notes": self.notes},
        }


def _batches(drawn: Iterator[tuple[Model, Simulated]]) -> Iterator[list[tuple[Model, Simulated]]]:
    batch, epochs = [], 0
    for model, curve in drawn:
        batch.append((model, curve))
        epochs += len(curve.time)
        if epochs >= BLOCK_ROWS or len(batch) == MAX_BLOCK_CURVES:
            yield batch
            batch, epochs = [], 0
    if batch:
        yield batch


def _blocks(curves: list[Simulated], error_factor: float) -> tuple[Block, Block]:
    """The epochs, and those that no number can hold."""
    counts = [len(curve.time) for curve in curves]
    rows = np.zeros(sum(counts), ROW)
    for name in ("time", "mag", "mag_err"):
        rows[name] = np.concatenate([getattr(curve, name) for curve in curves])
    rows["mag_err"] *= error_factor
    reject(rows, ~(np.abs(rows["mag"]) <= _LARGEST_MAG), Reason.MISSING_VALUE)
    block = Block.ordered(rows, np.arange(len(curves)).repeat(counts), len(curves))
    kept = block.rows["reason"] == Reason.KEPT
    return block.where(kept), block.where(~kept)
