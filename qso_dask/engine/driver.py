"""The loop that takes a job's partitions through a cluster, until each is done."""

import asyncio
import math
import queue
import time
from collections import defaultdict, deque
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from typing import Any
from uuid import uuid4

import dask
from distributed import Client, Future, KilledWorker, futures_of

from qso_dask.engine import internals
from qso_dask.engine.clusters.base import Cluster
from qso_dask.engine.job import Partition, Receipt
from qso_dask.errors import InputError, cause_of

WINDOW = 5_000
"""Partitions that the scheduler holds at once, unless the cluster's size needs more."""

_TICK_SECONDS = 0.25
_BATCH = 250
_PIECES = 8
_TRIES = 3
_TRIALS_ALONE = 2


@dataclass(frozen=True, eq=False)
class _Attempt:
    partition: Partition
    order: int
    errors: int = 0
    trials_alone: int = 0


def drive(
    cluster: Cluster, partitions: Sequence[Partition], later: int = 0
) -> Generator[list[Receipt]]:
    """Run `partitions` in about their order, and yield the new receipts several times a second.

    A partition whose workers keep dying is split, down to single tasks. Those run last and alone,
    so that a task is never blamed for another's crash. Closing the generator withdraws the rest.
    Workers are kept for `later` more partitions, which another call will bring.
    """
    client = cluster.client
    waiting = deque(_Attempt(partition, order) for order, partition in enumerate(partitions))
    suspects: deque[_Attempt] = deque()
    running: dict[Future, _Attempt] = {}
    arrivals: queue.SimpleQueue[tuple[Future, Any]] = queue.SimpleQueue()
    # The dashboard's bars count only the tasks that the scheduler still holds. A finished
    # partition must go, or it would run again when its worker dies; a free marker takes its place.
    markers: list[Future] = []
    window = max(WINDOW, 3 * cluster.planned_cores)
    tended = -math.inf
    try:
        while left := len(waiting) + len(running) + len(suspects):
            if client.status != "running":
                raise _scheduler_lost(f"the client is {client.status}")
            if time.monotonic() - tended >= _TICK_SECONDS:
                cluster.tend(later + left - max(len(suspects) - 1, 0))
                tended = time.monotonic()
            batch: list[_Attempt] = []
            while waiting and len(running) + _BATCH <= window and len(batch) < _BATCH:
                batch.append(waiting.popleft())
            if not batch and not running:
                batch = [suspects.popleft()]
            for future, attempt in _submit(client, batch):
                running[future] = attempt
                asyncio.run_coroutine_threadsafe(
                    _collect(future, arrivals), internals.event_loop(client)
                )

            receipts = []
            for future, outcome in _drain(arrivals, 0 if batch and waiting else _TICK_SECONDS):
                attempt = running.pop(future)
                future.release()
                if isinstance(outcome, KilledWorker):
                    attempt = replace(attempt, errors=0)  # only errors in a row end the run
                    if len(attempt.partition) > 1:
                        pieces = attempt.partition.split(_PIECES)
                        waiting.extendleft(replace(attempt, partition=piece) for piece in pieces)
                    elif attempt.trials_alone < _TRIALS_ALONE:
                        suspects.append(replace(attempt, trials_alone=attempt.trials_alone + 1))
                    else:
                        receipts.append(attempt.partition.give_up(_KILLER))
                elif isinstance(outcome, BaseException):
                    waiting.appendleft(_again(attempt, outcome))
                else:
                    receipts.extend(outcome)
                    if len(partitions) <= window and (running or waiting):
                        key = f"{attempt.partition.label}-0{uuid4().hex}"
                        markers.append(client.submit(int, key=key, priority=1))
            yield receipts
    finally:
        for future in (*running, *markers):
            future.release()


_KILLER = "its worker died each time that the task ran alone: a crash, or too little memory or time"


def _again(attempt: _Attempt, error: BaseException) -> _Attempt:
    """Errors outside the tasks, such as a full disk, may pass; if they do not, the run ends."""
    if attempt.errors + 1 < _TRIES:
        return replace(attempt, errors=attempt.errors + 1)
    if isinstance(error, CancelledError | asyncio.CancelledError):
        raise _scheduler_lost(cause_of(error))
    if isinstance(error, InputError):
        raise InputError(f"On a worker: {error}")
    raise InputError(
        f"Workers cannot do their work: {cause_of(error)}. They need this version "
        "of qso-dask, and to read and write the run folder. The same command resumes the run"
    )


def _scheduler_lost(sign: str) -> InputError:
    return InputError(
        f"The dask scheduler went away or cancelled the work ({sign}). "
        "The same command resumes the run"
    )


def _submit(client: Client, batch: list[_Attempt]) -> list[tuple[Future, _Attempt]]:
    """Send one bag for each label, with a future for each of its partitions."""
    by_label = defaultdict(list)
    for attempt in batch:
        by_label[attempt.partition.label].append(attempt)
    bags, attempts = [], {}
    for label, members in by_label.items():
        name = f"{label}-0{uuid4().hex}"
        keyed = {(name, index): attempt for index, attempt in enumerate(members)}
        with dask.annotate(priority={key: -a.order for key, a in keyed.items()}.get):
            bags.append(internals.bag_of(name, _run, [attempt.partition for attempt in members]))
        attempts.update(keyed)
    futures = futures_of(client.persist(bags, optimize_graph=False)) if bags else []
    return [(future, attempts[future.key]) for future in futures]


def _run(partition: Partition) -> list[Any]:
    return [partition.run()]


async def _collect(future: Future, arrivals: queue.SimpleQueue[tuple[Future, Any]]) -> None:
    """Fetch in the background: a receipt that died with its worker takes a new worker to get."""
    try:
        arrivals.put((future, await future))
    except (Exception, asyncio.CancelledError) as error:
        arrivals.put((future, error))


def _drain(arrivals: queue.SimpleQueue[Any], seconds: float) -> list[Any]:
    """All that has arrived, after waiting at most `seconds` for the first."""
    try:
        first = arrivals.get(timeout=seconds)
    except queue.Empty:
        return []
    return [first, *(arrivals.get() for _ in range(arrivals.qsize()))]
