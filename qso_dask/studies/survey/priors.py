"""Which priors a run takes, and why; and how it keeps them for life."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.errors import InputError
from qso_dask.inference.cost import checked_cycles
from qso_dask.models.model import Model
from qso_dask.models.priors import (
    AUTO,
    FROM_A_SURVEY,
    OU_STEMS,
    SHIPPED,
    Priors,
    PriorsSource,
    load_priors,
    survey_priors,
)
from qso_dask.models.registry import EVERY_MODEL
from qso_dask.runs.method import PriorsOrigin
from qso_dask.yaml_file import validate

if TYPE_CHECKING:
    from qso_dask.curves.store import CurveStore
    from qso_dask.runs.store import ResultStore

_FEWEST_TO_LEARN = 20
_OWN = "own"

PriorsOf = Callable[[Model], Priors]


def sample_size(usable: int) -> int:
    """How many of a survey's usable curves its priors are learned from.

    >>> [sample_size(usable) for usable in (50, 2_000, 4_000, 1_000_000)]
    [50, 300, 500, 1000]
    """
    return min(usable, max(300, usable // 8), 1000)


@dataclass(frozen=True, eq=False)
class Choice:
    """The priors that a command asks for."""

    name: str
    """A shipped set, one of `FROM_A_SURVEY`, "auto", or "own" for a file."""
    priors: Priors
    """Where they are yet to be chosen or learned, a stand-in."""
    width: float
    period_range: tuple[float, float] | None
    summary: str
    """Which they are and why."""

    @classmethod
    def of(
        cls,
        source: PriorsSource,
        width: float,
        period_range: tuple[float, float] | None,
        reason: str = "as asked",
        models: Sequence[Model] = (),
    ) -> Choice:
        if source is None or source in (*AUTO, *FROM_A_SURVEY):
            name = str(source) if source in FROM_A_SURVEY else "auto"
            priors, which = (
                survey_priors(period_range).adjusted(width),
                "calibrated on these curves",
            )
        else:
            name = str(source) if source in SHIPPED else _OWN
            priors = load_priors(source, width, period_range, models)
            which = "your own" if isinstance(source, Priors) else Path(source).name
        return cls(name, priors, width, period_range, f"{which}, {reason}")

    def for_new_run(self, curves: CurveStore) -> Choice:
        """With "auto" decided."""
        usable = int((curves.objects["n_epochs"] >= MIN_EPOCHS).sum())
        few = f"learning takes {_FEWEST_TO_LEARN} usable curves, and the run has {usable:,}"
        chosen, adjustments = self, (self.width, self.period_range)
        if self.name == "auto" and (named := curves.attrs.get("priors")):
            reason = f"which the catalogue names for {curves.attrs['source']}"
            chosen = Choice.of(named, *adjustments, reason)
        elif self.name == "auto" and usable < _FEWEST_TO_LEARN:
            chosen = Choice.of("broad", *adjustments, f"since {few}")
        if chosen.name == "calibrate" and curves.bands:
            raise InputError("--priors calibrate is for one band; several take --priors learn")
        if chosen.name not in ("auto", "learn"):
            return chosen
        if usable < _FEWEST_TO_LEARN:
            raise InputError(f"Cannot learn the priors: {few}. Give --priors broad, or a file")
        reason = "as asked" if chosen.name == "learn" else "since no others were named"
        summary = f"learned from {sample_size(usable):,} of {usable:,} usable curves, {reason}"
        return replace(chosen, name="learn", summary=summary)

    @property
    def origin(self) -> PriorsOrigin:
        changes = [f"; {self.width:g} times as wide"] * (self.width != 1)
        if self.period_range:
            changes.append("; periods from {:g} to {:g} days".format(*self.period_range))
        return PriorsOrigin(self.name, "".join([self.summary, *changes]), self.width)

    def keeps(self, store: ResultStore) -> bool:
        """Whether this asks for no other priors than those that the run in `store` began with."""
        began = run_origin(store)
        if self.name == "learn" != began.name:
            raise InputError(
                f"The run in {store.folder.path} keeps the priors that it began with. To learn "
                "others, give --out a new folder"
            )
        return self.name in ("auto", began.name) and self.name != _OWN

    def of_run(self, store: ResultStore, model: Model) -> Priors:
        """The run's own priors for `model`, but changed if another width or range is asked for."""
        widening = 1.0 if self.width == 1 else self.width / run_origin(store).width
        return run_priors(store, model).adjusted(widening, self.period_range)


def check_scans(curves: CurveStore, models: Sequence[Model], priors: PriorsOf) -> None:
    """Refuse periods too short for most of the curves. Those of a few fail by themselves."""
    baseline = curves.objects["baseline"][curves.objects["n_epochs"] >= MIN_EPOCHS]
    for model in models if baseline.size else ():
        if period := priors(model).scanned_periods(model):
            checked_cycles(period, float(np.median(baseline)))


def check_agrees(store: ResultStore, names: set[str], priors: PriorsOf) -> None:
    """Refuse `priors` if they would change those of the run's models of these `names`.

    Periods may differ, since no two models share one.
    """
    for model in (EVERY_MODEL[name] for name in EVERY_MODEL if name in names):
        try:
            asked = priors(model).describe(model)
        except InputError:  # they do not cover it
            continue
        stored = run_priors(store, model).describe(model)
        changed = [stem for stem in asked if asked[stem] != stored[stem] and stem != "period"]
        if changed and "mean" not in changed:  # another level has a refusal of its own
            raise InputError(
                f"The run in {store.folder.path} keeps the priors that it began with, but these "
                f"differ for {changed[0]} of {model.name}. Leave out --priors and "
                "--prior-width, or give --out a new folder"
            )


def run_origin(store: ResultStore) -> PriorsOrigin:
    """Format version 1 does not record it, but its priors show it."""
    if recorded := PriorsOrigin.from_attributes(store.attrs):
        return recorded
    first: Any = _first_priors(store).parameters
    broad: Any = load_priors("broad").parameters
    centres = [getattr(first.get(stem), "log10_mean", None) for stem in OU_STEMS]
    name = "broad" if centres == [broad[stem].log10_mean for stem in OU_STEMS] else _OWN
    name = "calibrate" if store.folder.calibrated_priors.exists() else name
    # Every shipped or calibrated set of that version had the same prior on error_scale.
    usual = broad["error_scale"].log10_sd
    width = round(getattr(first["error_scale"], "log10_sd", usual) / usual, 12)
    return PriorsOrigin(name, "those that the run began with", width)


def run_priors(store: ResultStore, model: Model) -> Priors:
    """Those under which the run computes `model`, or would have if given it at its start.

    Where the run's priors do not cover the model, it takes broad ones. What it shares with the
    models that the run has is in any case as they had it.
    """
    if model.name in store.models:
        return Priors.only(model, store.model_attributes(model.name)["priors"])
    try:
        chosen = _first_priors(store).describe(model)
    except InputError:
        chosen = survey_priors().describe(model)
    chosen["mean"] = store.model_attributes(store.models[0])["priors"]["mean"]
    if "ou" in store.models:
        of_ou = store.model_attributes("ou")["priors"]
        chosen |= {stem: of_ou[stem] for stem in ("mean", *OU_STEMS * model.process.contains_ou)}
    return Priors.only(model, chosen)


def _first_priors(store: ResultStore) -> Priors:
    return validate(store.shared_attributes()["priors"], Priors, "In the run's priors").completed()
