"""A run's messages and progress bar: on a terminal, in a notebook or in a log."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from qso_dask.curves.rows import Progress
from qso_dask.errors import for_caller, on_command_line
from qso_dask.text import printable

_BAR = 20
_STAGE_SECONDS = 0.1
_LOG_SECONDS = 5.0, 300.0
"""The time between lines of progress in a log, at first and in a long run."""


class Display:
    """Users' text is shown as text, and a terminal that has gone does not end the run."""

    def __init__(self, progress: bool | Progress = True) -> None:
        self._listener = progress if callable(progress) else None
        self.quiet = bool(self._listener) or not progress
        self._console = Console(force_jupyter=False, highlight=False)
        self._live: Live | None = None
        self._in_notebook = "ipykernel" in sys.modules
        self._started = self._logged = time.monotonic()
        self._note = self._line = ""

    def say(self, text: str) -> None:
        self._write("".join(f"{printable(line)}\n" for line in for_caller(text).split("\n")))

    def conclude(self, text: str) -> None:
        """Print a result on the command line. In Python the result is returned instead."""
        if on_command_line.get():
            self.say(text)

    def caution(self, text: str) -> None:
        """A note on the command line, and in Python a warning of the logger `qso_dask`."""
        if on_command_line.get():
            self.say(f"Note: {text}\n")
        else:
            logging.getLogger("qso_dask").warning("%s", for_caller(text))

    @contextmanager
    def stages(self) -> Iterator[Progress]:
        """For work in this process: what takes its progress."""
        shown = 0.0

        def show(stage: str, done: int, total: int) -> None:
            nonlocal shown
            if total and time.monotonic() - shown >= _STAGE_SECONDS:
                shown = time.monotonic()
                self.show(done, total, f"{stage}: {done / total:.0%}")

        with self.bar():
            yield self._listener or show

    @contextmanager
    def bar(self) -> Iterator[None]:
        """While this lasts, `show` may be called."""
        if self._console.is_interactive and not (self.quiet or self._in_notebook):
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
            self._live.start()
        try:
            yield
        finally:
            if self._live:
                with suppress(OSError):
                    self._live.stop()
            elif self._in_notebook and self._line:
                self._write("\n")
            self._live, self._line = None, ""

    def show(self, done: int, tasks: int, line: str, note: str = "", stage: str = "") -> None:
        if self._listener:
            self._listener(stage, done, tasks)
        note, filled = printable(note), _BAR * done // tasks
        plain_bar = f"[{'#' * filled:-<{_BAR}}]"
        if self._live:
            row = Table.grid(padding=(0, 1))
            row.add_row(ProgressBar(tasks, done, width=_BAR), Text(line))
            with suppress(OSError):
                self._live.update(Group(row, Text(note)) if note else row, refresh=True)
        elif self._in_notebook:
            self._line = f"\r{plain_bar} {line}  {note}".ljust(len(self._line))
            self._write(self._line)
        else:
            self._log(f"{plain_bar} {line}", note)

    def _log(self, line: str, note: str) -> None:
        now, (shortest, longest) = time.monotonic(), _LOG_SECONDS
        due = now - self._logged >= min(max((now - self._started) / 10, shortest), longest)
        if (due and line != self._line) or note not in ("", self._note):
            self._logged, self._line = now, line
            self.say(f"{line}. {note}" if note else line)
        self._note = note

    def _write(self, text: str) -> None:
        if not self.quiet:
            with suppress(OSError):
                print(text, end="", flush=True)
