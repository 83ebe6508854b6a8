"""A simulated survey, written as a curve store with its truth."""

import os
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from qso_dask.curves import cadences
from qso_dask.curves.bands import Bands
from qso_dask.curves.cadences import Cadence
from qso_dask.curves.curve import MAX_EPOCHS, MIN_EPOCHS
from qso_dask.curves.ingest.summary import describe
from qso_dask.curves.options import IngestOptions, Reading, flag, reading
from qso_dask.curves.rows import MAX_BLOCK_CURVES, Indices, Mask, Progress
from qso_dask.curves.store import CurveStore, is_store
from qso_dask.curves.store_writer import scratch_beside
from qso_dask.engine.display import Display
from qso_dask.errors import InputError
from qso_dask.models.model import Model
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import TRUE_MODEL
from qso_dask.models.simulated import Population, Shares, Values, model_shares
from qso_dask.options import (
    NewStore,
    Option,
    PathName,
    Seed,
    ShowProgress,
    public,
)
from qso_dask.runs.folder import RunFolder
from qso_dask.studies.ingest.bands import bands_in
from qso_dask.studies.simulation.store import SimulatedStore
from qso_dask.yaml_file import Strict, validate

STRIPE82_LIKE, PLAIN = "stripe82-like", ("random", "even")
DEFAULT_COUNT, MAX_COUNT = 1000, 100_000_000

_PLAIN_OPTIONS = {"epochs", "baseline", "error"}
_TEXT = np.dtypes.StringDType()


class Design(Strict):
    """The numbers among the options of `simulate`."""

    count: int | None = Field(default=None, ge=1, le=MAX_COUNT)
    epochs: int = Field(default=100, ge=2, le=MAX_EPOCHS)
    baseline: float = Field(default=3000.0, gt=0)
    error: float = Field(default=0.02, gt=0)
    misstate_errors: float = Field(default=1.0, gt=0)
    statistic: Literal["best_fit", "median"] = "best_fit"
    seed: int = Field(default=0, ge=0)


def _assignments(texts: list[str]) -> dict[str, str]:
    pairs = [item.partition("=") for text in texts for item in text.split(",")]
    for name, equals, _ in pairs:
        if not equals:
            raise InputError(f"--set takes NAME=VALUE or NAME=LOW:HIGH, not {name!r}")
    return {name.strip(): value for name, _, value in pairs}


_MODELS = Option(
    "The true models, with their shares, as in ou:9,sinusoid_ou:1.",
    "A[:SHARE],...",
    takes="str, Model, list or dict",
    kind=str,
)
_PRIORS = Option(
    "The priors to draw from, if not stripe82.", "FILE|broad", takes="str, path or Priors", kind=str
)
_VALUES = Option(
    "Fix parameters, or give their ranges, as in tau=300 or period=2:100.",
    "NAME=VALUE|LOW:HIGH",
    takes="dict of numbers or (low, high)",
    kind=list[str],
    flag="--set",
    parse=_assignments,
)
_FITS = Option(
    "Take each curve's parameters, and cadence, from this run.",
    "RUN",
    takes="str or path",
    kind=Path,
)
_CADENCE = Option(
    "Made-up times and errors: stripe82-like (the default), random or even. Or those of a run or "
    "any source, to which the reading options then apply.",
    "KIND|RUN|SOURCE",
    takes="str, path or table",
    kind=str,
)


@public
def simulate(
    out: NewStore,
    models: Annotated[Shares, _MODELS] = "ou",
    *,
    count: Annotated[
        int | None, Option("How many curves (default 1,000, or one a real cadence).", "N")
    ] = None,
    priors: Annotated[Any, _PRIORS] = None,
    values: Annotated[Values | None, _VALUES] = None,
    fits: Annotated[PathName | None, _FITS] = None,
    statistic: Annotated[str | None, Option("Which values of --fits.", "best_fit|median")] = None,
    cadence: Annotated[Any, _CADENCE] = None,
    epochs: Annotated[int | None, Option("Of a random or even cadence (default 100).", "N")] = None,
    baseline: Annotated[float | None, Option("Of such a cadence (default 3,000).", "DAYS")] = None,
    error: Annotated[float | None, Option("Of such a cadence (default 0.02).", "MAG")] = None,
    misstate_errors: Annotated[
        float, Option("State errors this many times the true ones.", "FACTOR")
    ] = 1.0,
    seed: Seed = 0,
    progress: ShowProgress = True,
    **reading_options: Reading,
) -> CurveStore:
    """Draw a survey from any models, with its truth, for `run`.

    Returns
    -------
    CurveStore
        Nothing in it is cut.

    Examples
    --------
    >>> store = qd.simulate("sim.zarr", {"ou": 9, "wiener": 1}, count=10, progress=False)
    >>> int((store.objects["true_model"] == "ou").sum())
    9
    """
    numbers = {"count": count, "epochs": epochs, "baseline": baseline, "error": error}
    numbers |= {"misstate_errors": misstate_errors, "seed": seed}
    given = {n: x for n, x in {**numbers, "statistic": statistic}.items() if x is not None}
    design = validate(given, Design, "In the options")
    options, display = reading(reading_options), Display(progress)
    if fits is not None and priors is not None:
        raise InputError("The parameters come from --fits or from --priors; give one of them")
    if fits is None and statistic is not None:
        raise InputError("--statistic chooses among the values of --fits; give that too")
    known: tuple[Model, ...] = ()
    if fits is not None:
        from qso_dask.analysis.run import Run

        known = Run(fits).definitions()
    models = model_shares(models, known)
    loaded = priors if isinstance(priors, Mapping) else load_priors(priors, models=models)
    if cadence is None:
        cadence = PLAIN[0] if given.keys() & _PLAIN_OPTIONS else fits or STRIPE82_LIKE
    synthetic = isinstance(cadence, str) and cadence in (STRIPE82_LIKE, *PLAIN)
    if not (synthetic and cadence in PLAIN) and (strays := given.keys() & _PLAIN_OPTIONS):
        raise InputError(f"{flag(min(strays))} is for --cadence {' or '.join(PLAIN)}")
    in_run = isinstance(cadence, str | os.PathLike) and RunFolder.find(cadence).results.exists()
    cadence = RunFolder.find(cadence).curves if in_run and not synthetic else cadence
    bands = bands_in(None if synthetic else cadence, options)
    if synthetic and (strays := options.given.keys() - {*("band", "wavelengths") * bool(bands)}):
        raise InputError(f"{flag(min(strays))} is for a --cadence that names real curves")

    survey = _Survey(Population.of(models, loaded, values or {}, bands), design, bands)
    run = None if fits is None else _Fits(fits, list(survey.population.shares), design.statistic)
    with scratch_beside(Path(out)) as scratch, display.stages() as advance:
        source = cadence if synthetic else _real_curves(cadence, options, scratch, advance)
        survey.write(scratch / "store", source, run, advance)
        (scratch / "store").rename(out)
    store = CurveStore.open(out)
    display.say(describe(store.attrs))
    display.conclude(f"Next: qso-dask run {shlex.quote(str(out))} --out RUN")
    return store


def _real_curves(
    source: Any, options: IngestOptions, scratch: Path, progress: Progress
) -> CurveStore:
    from qso_dask.studies.ingest.sources import write_store

    if isinstance(source, str | os.PathLike) and not options.given and is_store(source):
        return CurveStore.open(source)
    return write_store(source, scratch / "cadences.zarr", options, progress)


class _Fits:
    """The fits of some models in a run."""

    def __init__(self, path: str | os.PathLike[str], models: list[Model], statistic: str) -> None:
        from qso_dask.analysis.blocks import Evidences
        from qso_dask.analysis.run import Run

        self.run, self._models, self._statistic = Run(path), models, statistic
        self.fitted = Evidences(self.run.results, [model.name for model in models]).complete()

    def rows_of(self, store: CurveStore) -> Indices | None:
        """Where the run has each of the store's curves; None unless it has them all."""
        rows = self.run.results.indexes["curve"].get_indexer(store.ids.astype(object))
        same = (rows >= 0) & (self.run.results["curve_digest"].values[rows] == store.digests)
        return rows if same.all() else None

    def of(self, rows: Indices, places: Indices) -> Iterator[dict[str, float]]:
        """For each of the run's `rows`, its fit of the model at that place."""
        for start in range(0, len(rows), MAX_BLOCK_CURVES):
            block = slice(start, start + MAX_BLOCK_CURVES)
            each = [
                self._of(m, rows[block][places[block] == k]) for k, m in enumerate(self._models)
            ]
            yield from (next(each[place]) for place in places[block].tolist())

    def _of(self, model: Model, rows: Indices) -> Iterator[dict[str, float]]:
        from qso_dask.analysis.parameters import by_number

        names = model.names
        fits = by_number(self.run.fits(model.name).sel(statistic=self._statistic).isel(curve=rows))
        for values in zip(*(fits[name].values.tolist() for name in names), strict=True):
            yield dict(zip(names, values, strict=True))


@dataclass(eq=False)
class _Survey:
    population: Population
    design: Design
    bands: Bands | None

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.design.seed)
        self.out = SimulatedStore(f"seed {self.design.seed}", self.design.misstate_errors)

    def write(
        self, path: Path, source: str | CurveStore, fits: _Fits | None, progress: Progress
    ) -> None:
        models, count, fit_rows = list(self.population.shares), self.design.count, None
        if isinstance(source, str):
            count, timing = count or DEFAULT_COUNT, self._synthetic(source)
            if bands := self.bands:
                self.out.bands, timing = bands, (cadences.in_bands(own, bands) for own in timing)
        else:
            own = fits.rows_of(source) if fits else None
            rows = self._lend_cadences(
                source, fits.fitted[own] if fits and own is not None else None
            )
            count, timing = len(rows), cadences.observed(source, rows)
            fit_rows = None if own is None else own[rows]
        places = self.population.assign(count, self.rng)
        self._describe(places)
        fitted = self._lend_fits(fits, fit_rows, places) if fits else repeat(None)
        drawn = (
            (models[place], self.population.draw(models[place], cadence, self.rng, fit))
            for place, cadence, fit in zip(places, timing, fitted, strict=False)
        )
        self.out.write(path, models, drawn, count, progress)

    def _synthetic(self, kind: str) -> Iterator[Cadence]:
        if kind == STRIPE82_LIKE:
            self.out.time_system = "MJD"
            self.out.notes.append("Cadence: like Stripe 82's")
            return cadences.stripe82_like(self.rng)
        epochs, days, error = self.design.epochs, self.design.baseline, self.design.error
        self.out.notes.append(f"Cadence: {epochs:,} {kind} epochs in {days:g} d, of {error:g} mag")
        return cadences.plain(self.rng, epochs, days, error, even=kind == "even")

    def _lend_cadences(self, store: CurveStore, fitted: Mask | None) -> Indices:
        name, shortest = store.attrs["source"], self.population.shortest_baseline()
        usable = (store.objects["n_epochs"] >= MIN_EPOCHS) & (store.objects["baseline"] > shortest)
        usable &= True if fitted is None else fitted
        if not usable.any():
            raise InputError(
                f"No curve of {name} has {MIN_EPOCHS} epochs over more than {shortest:g} days"
                + ("" if fitted is None else ", and a fit of every model")
            )
        rows = self._spread(usable, self.design.count or int(usable.sum()))
        meaning = "The curve whose times and errors were taken"
        self.out.add_column("cadence_of", store.ids, rows, description=meaning)
        if "redshift" in store.objects:
            about = store.column_attributes("redshift")
            self.out.add_column("redshift", store.objects["redshift"], rows, **about)
        self.out.bands = store.bands
        self.out.band, self.out.time_system = store.attrs["band"], store.attrs["time_system"]
        self.out.notes.append(f"Cadences: {name}, with {usable.sum():,} usable of {len(store):,}")
        return rows

    def _lend_fits(
        self, fits: _Fits, rows: Indices | None, places: Indices
    ) -> Iterator[dict[str, float]]:
        path = fits.run.folder.path
        if not fits.fitted.any():
            raise InputError(f"No curve of {path} has a fit of every model yet")
        whose = "random curves" if rows is None else "each cadence's own curve"
        rows = self._spread(fits.fitted, len(places)) if rows is None else rows
        ids = fits.run.results["curve"].values.astype(_TEXT)
        self.out.add_column("fit_of", ids, rows, description="The curve whose fit was taken")
        self.out.notes.append(f"Parameters: {self.design.statistic} of {whose} in {path.name}")
        return fits.of(rows, places)

    def _spread(self, usable: Mask, count: int) -> Indices:
        """`count` rising rows, of which none comes twice until all have come once."""
        rows = np.flatnonzero(usable)
        times = np.full(rows.size, count // rows.size)
        times[self.rng.choice(rows.size, count % rows.size, replace=False)] += 1
        return rows.repeat(times)

    def _describe(self, places: Indices) -> None:
        models, factor, notes = self.population.shares, self.out.error_factor, self.out.notes
        names = np.array([model.name for model in models], _TEXT)
        self.out.add_column(TRUE_MODEL, names, places, description="The simulated model")
        counts = zip(names, np.bincount(places, minlength=len(models)), strict=True)
        notes.append("Models: " + ", ".join(f"{count:,} {name}" for name, count in counts))
        for model, ranges in self.population.ranges.items():
            if ranges:
                notes.append(f"Set in {model}: {', '.join(f'{n}={r}' for n, r in ranges.items())}")
        if factor != 1:
            meaning, same = "The stated error bars over the true ones", np.zeros_like(places)
            self.out.add_column("error_factor", np.array([factor]), same, description=meaning)
            notes.append(f"The error bars are {factor:g} times the true ones")
        if explosive := [model.name for model in models if model.process.can_run_away]:
            notes.append(
                f"{' and '.join(explosive)} can run away, to thousands of magnitudes and more, "
                "where the two coefficients add up to over 1. Such curves are kept as drawn"
            )
