"""What a run ends with: its tables, and cautions about them."""

import os
from collections.abc import Sequence

import numpy as np

from qso_dask.analysis.confidence import ConfidenceTable, confidence_table
from qso_dask.evidence.advice import advice
from qso_dask.evidence.result import Flag
from qso_dask.survey.folder import RunFolder, atomic_file
from qso_dask.survey.method import Method
from qso_dask.survey.progress import Progress
from qso_dask.survey.results import open_results
from qso_dask.survey.store import ResultStore

_OUTSIDE = int(Flag.POSTERIOR_OUTSIDE_PRIOR)


def tabulate(run: str | os.PathLike[str]) -> tuple[ConfidenceTable, str | None]:
    """The table of all the run's models, which is also saved; and why not, if that failed."""
    table, folder = confidence_table(open_results(run)), RunFolder.find(run)
    try:
        if not folder.driver():
            _save(folder, table)
    except OSError as error:
        return table, f"Cannot save the table in {folder.tables}: {error.strerror}"
    return table, None


def update_table(folder: RunFolder) -> ConfidenceTable:
    """For the driver that has claimed `folder`: make and save the table of all its models."""
    table = confidence_table(open_results(folder.path))
    _save(folder, table)
    return table


def _save(folder: RunFolder, table: ConfidenceTable) -> None:
    folder.tables.mkdir(exist_ok=True)
    for path, text in zip(folder.confidence, (table.to_csv(), table.to_text()), strict=True):
        with atomic_file(path) as file:
            file.write(text.encode())


def cautions(store: ResultStore, methods: Sequence[Method], progress: Progress) -> list[str]:
    sentences = []
    if failed := progress.total("failed"):
        first = progress.failures[0]
        sentences.append(
            f"{failed:,} of {progress.tasks:,} tasks failed, such as {first.model} on the curve "
            f"{first.first_curve!r}: {first.cause}. `qso-dask status` lists the causes, and "
            "--retry computes those tasks again."
        )
    if unfinished := [model.name for model in progress.models if model.pending]:
        sentences.append(
            f"The run also has unfinished models, which --models left out: {','.join(unfinished)}."
        )
    return sentences + _advice_on_priors(store, methods, progress)


def _advice_on_priors(
    store: ResultStore, methods: Sequence[Method], progress: Progress
) -> list[str]:
    models = [method.model for method in methods]
    evidences = {model.name: model.ok + model.not_converged for model in progress.models}
    n_tasks = {model.name: evidences[model.name] for model in models}
    outside = {
        name: int(np.count_nonzero(store.read("flags", name, slice(None)) & _OUTSIDE))
        for name in n_tasks
    }
    baseline, n_epochs = store.whole("baseline"), store.whole("n_epochs")
    return advice(n_tasks, outside, methods[0].priors, models, baseline, n_epochs)
