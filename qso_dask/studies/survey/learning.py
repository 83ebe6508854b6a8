"""A new run's priors from its own curves."""

import shutil
from collections.abc import Sequence
from itertools import chain

import numpy as np

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.curves.picking import curves_at
from qso_dask.curves.rows import Floats, Indices
from qso_dask.curves.store import CurveStore
from qso_dask.engine.session import Session
from qso_dask.engine.trials import run_trials
from qso_dask.inference.estimate import warm_up
from qso_dask.inference.learning import (
    FIRST_CURVES,
    LEARNED,
    PosteriorDraws,
    first_draws,
    learn_band_priors,
    learn_priors,
)
from qso_dask.models.priors import Priors, load_priors
from qso_dask.models.registry import MODELS, usual_for
from qso_dask.studies.survey.priors import Choice, sample_size

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def shuffled_rows(curves: CurveStore, seed: int) -> Indices:
    """The usable curves, in a random order that depends on their data and the seed alone."""
    usable = np.flatnonzero(curves.objects["n_epochs"] >= MIN_EPOCHS)
    key = np.random.default_rng(seed).integers(2**64, dtype=np.uint64)
    return usable[np.argsort((curves.digests[usable] ^ key) * _SCRAMBLE)]


def sample_rows(curves: CurveStore, seed: int) -> Indices:
    """The curves to learn from."""
    rows = shuffled_rows(curves, seed)
    return rows[: sample_size(len(rows))]


def learning_seconds(curves: CurveStore, seed: int, choice: Choice) -> float:
    """Roughly, on one core."""
    rows, broad = sample_rows(curves, seed), load_priors("broad", period_range=choice.period_range)
    sizes = curves.objects["n_epochs"][rows], curves.objects["baseline"][rows]
    if curves.bands:
        own = PosteriorDraws(usual_for(curves.bands), broad, seed, ()).seconds(*sizes)[1]
        return float(own[:FIRST_CURVES].sum() + own.sum())
    each = {name: own.seconds(*sizes)[1] for name, own in first_draws(broad, seed).items()}
    return float(sum(own[:FIRST_CURVES].sum() for own in each.values()) + each["ou_robust"].sum())


def priors_from_survey(session: Session, curves: CurveStore, seed: int, choice: Choice) -> Priors:
    """Learn or calibrate them, and save them beside `curves` in the run's staging area."""
    folder, session.activity.note = session.folder, "Learning the priors"
    if choice.name == "calibrate":
        from qso_dask.studies.calibration.calibrate import calibrate_store

        with session.display.stages() as progress:
            priors = calibrate_store(curves, seed, choice.period_range, progress)
        saved = folder.staging.calibrated_priors
    else:
        priors = _learn_on_workers(session, curves, seed, choice.period_range)
        saved = folder.staging.learned_priors
    saved.write_text(priors.to_yaml())
    return load_priors(saved, choice.width, choice.period_range)


def _learn_on_workers(
    session: Session,
    curves: CurveStore,
    seed: int,
    period_range: tuple[float, float] | None,
) -> Priors:
    # The workers load only the run's models. Compiled here, the others are in the cache for all.
    models = [usual_for(curves.bands)] if curves.bands else [MODELS[name] for name in LEARNED]
    warm_up({*models} - {*session.cluster.models})
    rows, work = sample_rows(curves, seed), session.folder.staging.journal

    def draw(experiments: Sequence[PosteriorDraws], count: int | None) -> list[Floats]:
        trials = rows[:count].astype([("row", np.intp)])
        plans = [(experiment, trials) for experiment in experiments]
        task = "Learning the priors, " + ("step 1 of 2" if count else "step 2 of 2")
        return [done.values for done in run_trials(session, curves, work, plans, task)]

    first = np.sort(rows[:FIRST_CURVES])
    errors = [np.median(curve.mag_err) for curve in chain.from_iterable(curves_at(curves, first))]
    baseline = float(np.median(curves.objects["baseline"][rows]))
    with session.keeping_workers():
        if curves.bands:
            priors = learn_band_priors(draw, seed, models[0])
        else:
            priors = learn_priors(draw, seed, float(np.median(errors)), baseline, period_range)
    shutil.rmtree(work, ignore_errors=True)
    return priors
