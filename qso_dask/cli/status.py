"""`qso-dask status`."""

from typing import TYPE_CHECKING, Annotated

from qso_dask.options import Option, RunPath

if TYPE_CHECKING:
    from qso_dask.runs.progress import Progress

_COUNTS = ("ok", "not_converged", "too_few_epochs", "failed", "pending", "best")


def status(
    run: RunPath,
    as_json: Annotated[bool, Option("Print JSON instead of text.", flag="--json")] = False,
) -> None:
    """Show a run's progress, failures and best models so far, and check its files."""
    from qso_dask.engine.display import Display
    from qso_dask.runs.progress import read_progress

    progress = read_progress(run)
    if as_json:
        print(progress.model_dump_json(indent=2))
    else:
        Display().say("\n".join(_lines(progress)))


def _lines(progress: Progress) -> list[str]:
    from qso_dask.analysis.text import aligned

    lines = [f"{progress.run}: {progress.state}"]
    if progress.models:
        lines.append(
            f"{progress.done:,} of {progress.tasks:,} tasks done "
            f"({100 * progress.done // progress.tasks}%), for {progress.n_curves:,} "
            f"{'simulated ' * progress.simulated}curves"
        )
    if driver := progress.driver:
        lines += [text for text in (progress.pace, driver.note) if text]
        lines.append(f"Driver: process {driver.pid} on {driver.host}")
        lines += [f"Dashboard: {driver.dashboard}"] if driver.dashboard else []
        lines += [f"From another computer, first run: {driver.tunnel}"] if driver.tunnel else []
    elif progress.state == "stopped":
        lines.append("No driver is working on it. Repeat its `qso-dask run` command to resume.")
    if progress.models:
        rows = [[m.name, *(f"{getattr(m, n):,}" for n in _COUNTS)] for m in progress.models]
        lines += ["", *aligned([["model", *_COUNTS], *rows]), ""]
        lines.append(
            f"best: among the {progress.total('best'):,} curves with an evidence for every model."
        )
    if progress.failures:
        lines += ["", f"Failures ({progress.total('failed'):,}; `run --retry` redoes them):"]
        lines += [
            f"  {f.count:,} of {f.model}, first on the curve {f.first_curve!r}: {f.cause}"
            for f in progress.failures
        ]
    return lines
