"""What a user asks of a run, checked before anything is read, written or started."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from qso_dask.curves.options import IngestOptions
from qso_dask.errors import InputError
from qso_dask.evidence.settings import DEFAULT_FIT, EstimatorSettings
from qso_dask.models.model import Model
from qso_dask.models.priors import Priors, PriorsSource, load_priors
from qso_dask.models.registry import ModelSpec, select_models
from qso_dask.survey.display import Display
from qso_dask.survey.folder import RunFolder
from qso_dask.survey.method import Method
from qso_dask.yaml_file import validate

if TYPE_CHECKING:
    from qso_dask.curves.store import CurveStore


@dataclass(frozen=True, eq=False)
class Request:
    source: Any
    reading: IngestOptions
    folder: RunFolder
    models: tuple[Model, ...]
    fitted: frozenset[str]
    settings: EstimatorSettings
    priors: Priors | None
    """None where they are to be calibrated on the run's curves."""
    prior_width: float
    period_range: tuple[float, float] | None
    retry: bool

    @classmethod
    def of(
        cls,
        source: Any,
        reading: IngestOptions,
        out: str | os.PathLike[str],
        *,
        models: ModelSpec,
        fit: ModelSpec | None,
        priors: PriorsSource,
        prior_width: float,
        period_range: tuple[float, float] | None,
        retry: bool,
        **settings: Any,
    ) -> Self:
        """`settings` are those of the estimator; None leaves one at its default."""
        chosen = select_models(models)
        calibrated = isinstance(priors, str) and priors == "calibrate"
        loaded = load_priors(None if calibrated else priors, prior_width, period_range)
        for model in chosen:
            loaded.describe(model)
        given = {name: value for name, value in settings.items() if value is not None}
        folder = RunFolder.at(out)
        folder.check_usable()
        return cls(
            source,
            reading,
            folder,
            chosen,
            _fitted(fit, chosen),
            validate(given, EstimatorSettings, "In the options"),
            None if calibrated else loaded,
            prior_width,
            period_range,
            retry,
        )

    @property
    def calibrates(self) -> bool:
        """Priors are calibrated once, and serve the run for life."""
        return self.priors is None and not self.folder.calibrated_priors.exists()

    def stage(self, staging: RunFolder, display: Display) -> tuple["CurveStore", list[Method]]:
        """Read the curves and, if need be, calibrate the priors, both into `staging`."""
        from qso_dask.pipeline.ingest import ingest, summary_text

        with display.stages() as progress:
            curves = ingest(self.source, staging.curves, self.reading, progress)
        display.say(summary_text(curves))
        saved = self.folder.calibrated_priors
        if self.calibrates:
            from qso_dask.pipeline.calibrate import calibrate_store

            display.say("Calibrating the priors")
            with display.stages() as progress:
                learned = calibrate_store(curves, self.settings.seed, self.period_range, progress)
            saved = staging.calibrated_priors
            saved.write_text(learned.to_yaml())
        priors = self.priors or load_priors(saved, self.prior_width, self.period_range)
        methods = [Method(m, priors, self.settings, m.name in self.fitted) for m in self.models]
        return curves, methods


def _fitted(fit: ModelSpec | None, models: tuple[Model, ...]) -> frozenset[str]:
    if fit is None:
        return frozenset(DEFAULT_FIT)
    if fit in ("none", "", (), []):
        return frozenset()
    own = {model.name: model for model in models}
    items = fit.split(",") if isinstance(fit, str) else [fit] if isinstance(fit, Model) else fit
    names = {m.name for m in select_models(own.get(str(item).strip(), item) for item in items)}
    if not names & own.keys():
        raise InputError("--fit names none of the run's models; add them to --models")
    return frozenset(names)
