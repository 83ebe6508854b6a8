"""What a run ends with: its tables, and cautions about them."""

import os
from contextlib import suppress

from qso_dask.analysis.advice import advice
from qso_dask.analysis.confidence import ConfidenceTable, confidence_table
from qso_dask.analysis.run import Run
from qso_dask.analysis.time_scales import time_scale_table
from qso_dask.engine.display import Display
from qso_dask.errors import InputError
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.progress import Progress
from qso_dask.runs.results import open_results
from qso_dask.storage.files import atomic_file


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


def conclude(folder: RunFolder, progress: Progress, display: Display) -> None:
    """Save the table, and say what the user should know before trusting it."""
    table, run = update_table(folder), Run(folder.path)
    display.conclude(f"\n{table}")
    with suppress(InputError):
        display.conclude(time_scale_table(run).to_text())
    for caution in _cautions(run, progress):
        display.caution(caution)


def _cautions(run: Run, progress: Progress) -> list[str]:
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
    return sentences + advice(run)
