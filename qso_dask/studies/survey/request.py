"""What a user asks of a run, checked before anything is read, written or started."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from qso_dask.curves.options import IngestOptions
from qso_dask.engine.display import Display
from qso_dask.errors import InputError
from qso_dask.inference.settings import EstimatorSettings, fitted_names
from qso_dask.models.model import Model
from qso_dask.models.priors import FROM_A_SURVEY, Priors, PriorsSource
from qso_dask.models.registry import ModelSpec, select_for
from qso_dask.runs.claim import check_usable
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.method import Method, PriorsOrigin
from qso_dask.studies.ingest.bands import bands_in
from qso_dask.studies.survey.priors import Choice, check_agrees, check_scans, run_origin

if TYPE_CHECKING:
    from qso_dask.curves.store import CurveStore
    from qso_dask.engine.session import Session
    from qso_dask.runs.resume import Work


@dataclass(frozen=True, eq=False)
class Request:
    source: Any
    reading: IngestOptions
    folder: RunFolder
    models: tuple[Model, ...]
    fitted: frozenset[str]
    settings: EstimatorSettings
    priors: Choice
    retry: bool

    @classmethod
    def of(
        cls,
        source: Any,
        reading: IngestOptions,
        out: str | os.PathLike[str],
        models: ModelSpec,
        fit: ModelSpec | None,
        priors: PriorsSource,
        prior_width: float,
        period_range: tuple[float, float] | None,
        settings: EstimatorSettings,
        retry: bool,
    ) -> Self:
        check_usable(folder := RunFolder.at(out))
        bands = bands_in(source, reading)
        try:
            chosen = select_for(models, bands)
        except InputError:
            if not folder.has_results:
                raise
            from qso_dask.runs.store import ResultStore

            chosen = select_for(models, bands, ResultStore(folder, to_repair=True).definitions())
        choice = Choice.of(priors, prior_width, period_range, models=chosen)
        for model in chosen:
            if not (folder.has_results and choice.name == "auto"):
                choice.priors.describe(model)
        return cls(
            source, reading, folder, chosen, fitted_names(fit, chosen), settings, choice, retry
        )

    def read(self, staging: RunFolder, display: Display) -> CurveStore:
        from qso_dask.studies.ingest.sources import read_source

        return read_source(self.source, staging.curves, self.reading, display)

    def prepare(self, session: Session) -> Work:
        """Read the curves, settle the priors, and make the session's folder hold the run."""
        curves = self.read(self.folder.staging, session.display)

        from qso_dask.runs.resume import open_run
        from qso_dask.studies.survey.learning import priors_from_survey

        learn = partial(priors_from_survey, session, curves, self.settings.seed)
        methods, origin = self.methods(curves, session.display, learn)
        session.activity.note = "Preparing the run"
        return open_run(self.folder, curves, methods, origin)

    def methods(
        self, curves: CurveStore, display: Display, learn: Callable[[Choice], Priors]
    ) -> tuple[list[Method], PriorsOrigin]:
        """`learn` is called for priors that are to come from the curves, and have not yet."""
        from qso_dask.runs.store import ResultStore

        store = ResultStore(self.folder, to_repair=True) if self.folder.has_results else None
        if store is not None and self.priors.keeps(store):
            origin = run_origin(store)
            display.say(f"Priors, kept from the run's start: {origin.summary}")
            if origin.name == "broad" and self.priors.for_new_run(curves).name == "learn":
                display.say("A run of all these curves in a new folder would learn its own.")
            priors_of = partial(self.priors.of_run, store)
            check_scans(curves, self.models, priors_of)
        else:
            choice = self.priors.for_new_run(curves)
            check_scans(curves, self.models, lambda _: choice.priors)
            origin = choice.origin
            display.say(f"Priors: {origin.summary}")
            chosen = learn(choice) if choice.name in FROM_A_SURVEY else choice.priors
            priors_of = partial(lambda _: chosen)
        if store is not None and any(model.name not in store.models for model in self.models):
            check_agrees(store, {*store.models} - {m.name for m in self.models}, priors_of)
        pairs = [(model, priors_of(model)) for model in self.models]
        return [Method(m, own, self.settings, m.name in self.fitted) for m, own in pairs], origin
