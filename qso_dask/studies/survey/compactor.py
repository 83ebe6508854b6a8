"""Moving the journal into `results.zarr` while a run goes on."""

import time
from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from qso_dask.engine.job import Partition, Receipt
from qso_dask.runs import journal
from qso_dask.runs.store import ResultStore

_SHARE = 0.02
"""Of the driver's time, for incomplete chunks, which will have to be written again."""


class Compactor:
    """Writes a chunk as soon as it is complete, and incomplete ones now and then.

    One thread does all the writing. Ctrl-C does not reach it, so no write is left half done to
    land after a later one.
    """

    def __init__(self, store: ResultStore, partitions: Sequence[Partition]) -> None:
        self._store = store
        self._tasks_left: Counter[tuple[str, int]] = Counter()
        for tasks in partitions:
            self._tasks_left[tasks.label, tasks.rows[0] // store.chunk] += len(tasks)
        self._files: dict[tuple[str, int], list[Path]] = defaultdict(list)
        self._writer = ThreadPoolExecutor(1)
        self._writes: deque[Future[float]] = deque()
        self._due = 0.0

    def add(self, receipt: Receipt) -> None:
        """Raises what an earlier write raised."""
        chunk = receipt.label, journal.first_row(receipt.path) // self._store.chunk
        self._files[chunk].append(receipt.path)
        self._tasks_left[chunk] -= receipt.n_tasks
        if not self._tasks_left[chunk]:
            self._write(chunk)
        while self._writes and self._writes[0].done():
            self._due = time.monotonic() + self._writes.popleft().result() / _SHARE
        if self._files and not self._writes and time.monotonic() >= self._due:
            self._write(next(iter(self._files)))

    def close(self) -> None:
        """Once the workers have stopped: move all that is left, with or without a receipt."""
        with self._writer:
            self._writer.submit(self._store.absorb_journal).result()
        for write in self._writes:
            write.result()

    def _write(self, chunk: tuple[str, int]) -> None:
        self._writes.append(self._writer.submit(self._absorb, chunk[0], self._files.pop(chunk)))

    def _absorb(self, model: str, files: list[Path]) -> float:
        start = time.monotonic()
        self._store.absorb(model, files)
        return time.monotonic() - start
