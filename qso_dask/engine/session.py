"""One command's hold on a run's folder and a cluster, through which all its jobs go."""

import json
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from qso_dask import __version__
from qso_dask.engine.clusters.choose import choose_cluster
from qso_dask.engine.display import Display
from qso_dask.models.model import Model
from qso_dask.options import PathName
from qso_dask.runs.claim import claim
from qso_dask.runs.folder import RunFolder
from qso_dask.text import counted, duration

if TYPE_CHECKING:  # these are slow to import, and local workers start up alongside them
    from qso_dask.engine.job import Partition, Pending, Receipt
    from qso_dask.runs.progress import Tally

_REPORT_SECONDS = 0.5
_RATE_SECONDS = 180.0


@dataclass
class Usage:
    """One line of `logs/history.jsonl`: what one command computed, and at what cost."""

    started: str
    cluster: str
    retry: bool
    package_version: str = __version__
    tasks: int = 0
    partitions: int = 0
    seconds: float = 0.0
    driver_cpu_seconds: float = 0.0
    core_seconds: float = 0.0
    """The time for which workers were connected, summed."""
    compute_seconds: float = 0.0
    """The part of that which went to evidences."""

    @contextmanager
    def recorded(self, folder: RunFolder) -> Iterator[None]:
        start, cpu_start = time.monotonic(), time.process_time()
        try:
            yield
        finally:
            self.seconds = time.monotonic() - start
            self.driver_cpu_seconds = time.process_time() - cpu_start
            folder.logs.mkdir(exist_ok=True)
            with (folder.logs / "history.jsonl").open("a") as history:
                print(json.dumps(asdict(self)), file=history)


class Session:
    """Making one checks the options of the cluster, and starts nothing."""

    def __init__(self, cluster: PathName, workers: int | None, client: Any, progress: Any) -> None:
        self.cluster, self.display = choose_cluster(cluster, workers, client), Display(progress)
        self.later = 0
        """Workers to keep for further work. With none, the cluster is closed after this work."""
        self._connected = False

    @contextmanager
    def holding(self, folder: RunFolder, models: Sequence[Model]) -> Iterator[None]:
        """Claim `folder` and reserve the cluster, whose workers load `models` for the first job."""
        self.folder = folder
        with claim(folder) as self.activity, self.cluster.reserve(folder, models):
            yield

    @contextmanager
    def keeping_workers(self) -> Iterator[None]:
        """For work after which more will come."""
        before, self.later = self.later, self.cluster.planned_cores
        try:
            yield
        finally:
            self.later = before

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        try:
            self._connect()
            with self.display.bar():
                yield
        except BaseException:
            self.later = 0
            raise
        finally:
            if not self.later:
                self.cluster.close()

    def _connect(self) -> None:
        if self._connected:
            return
        from qso_dask.engine import page

        self._connected = True
        cluster, activity, display = self.cluster, self.activity, self.display
        cluster.connect()
        if not (dashboard := cluster.dashboard()):
            return
        activity.dashboard = f"{dashboard}/status"
        display.say(f"Dashboard:   {activity.dashboard}")
        if page.install(cluster.client):
            display.say(f"Survey page: {dashboard}{page.ROUTE}")
        activity.tunnel = cluster.tunnel()
        if activity.tunnel:
            display.say(f"From another computer, first run: {activity.tunnel}")

    def plan(self, pending: Callable[[], Iterable[Pending]], n_epochs: Any) -> list[Partition]:
        """Partitions to suit the cluster."""
        from qso_dask.engine.job import plan

        return plan(pending, n_epochs, self.cluster.planned_cores, self.cluster.longest_partition)

    def compute(
        self,
        partitions: Sequence[Partition],
        tally: Tally,
        receive: Callable[[Receipt], None],
        retry: bool = False,
    ) -> None:
        """Run `partitions`, and show the progress of `tally`, to which `receive` adds each."""
        if not partitions:
            return
        started = datetime.now(UTC).isoformat(timespec="seconds")
        usage, done = Usage(started, self.cluster.describe(), retry), tally.progress(None).done
        self.display.say(
            (f"{tally.stage}: " if tally.stage else "Computing ")
            + f"{counted(sum(map(len, partitions)), 'task')} on {usage.cluster}"
            + (f"; {done:,} are done already" if done else "")
        )
        with usage.recorded(self.folder), self._at_work():
            self._follow(partitions, tally, receive, usage)
        self.display.say(f"Computed {counted(usage.tasks, 'task')} in {duration(usage.seconds)}")

    def _follow(
        self,
        partitions: Sequence[Partition],
        tally: Tally,
        receive: Callable[[Receipt], None],
        usage: Usage,
    ) -> None:
        from qso_dask.engine import page
        from qso_dask.engine.driver import drive

        cluster, pace = self.cluster, _Pace(partitions)
        arrivals, last_tick, last_report = (
            drive(cluster, partitions, self.later),
            time.monotonic(),
            0.0,
        )
        try:
            for receipts in arrivals:
                for receipt in receipts:
                    receive(receipt)
                    usage.tasks += receipt.n_tasks
                    usage.partitions += 1
                    usage.compute_seconds += receipt.compute_seconds
                pace.add(receipts, working=cluster.cores() > 0)
                now = time.monotonic()
                usage.core_seconds += cluster.cores() * (now - last_tick)
                last_tick = now
                if now - last_report >= _REPORT_SECONDS:
                    last_report = now
                    self._report(tally, pace)
        except BaseException:
            arrivals.close()
            page.publish(cluster.client, tally.progress(None))
            raise
        cluster.note = ""
        self._report(tally, pace)

    def _report(self, tally: Tally, pace: _Pace) -> None:
        """To the terminal, the survey page and `qso-dask status`."""
        from qso_dask.engine import page

        cluster, activity = self.cluster, self.activity
        activity.note, activity.cores = cluster.note, cluster.cores()
        activity.tasks_per_second, activity.seconds_left = pace.estimate()
        now = tally.progress(activity)
        parts = [f"{100 * now.done // now.tasks}% of {counted(now.tasks, 'task')}", now.pace]
        parts += [f"{failed:,} failed"] if (failed := now.total("failed")) else []
        self.display.show(
            now.done,
            now.tasks,
            ", ".join(filter(None, parts)),
            cluster.note,
            tally.stage or "Computing",
        )
        page.publish(cluster.client, now)
        if tally.stage and not cluster.note:
            activity.note = f"{tally.stage}: {now.done:,} of {now.tasks:,} tasks done"


class _Pace:
    """The recent rate, and the time remaining by the expected cost of what is left."""

    def __init__(self, partitions: Sequence[Any]) -> None:
        self._cost_left = sum(tasks.seconds for tasks in partitions)
        self._tasks = 0
        self._marks: deque[tuple[float, int, float]] = deque()

    def add(self, receipts: Sequence[Receipt], working: bool) -> None:
        self._tasks += sum(receipt.n_tasks for receipt in receipts)
        self._cost_left -= sum(receipt.expected_seconds for receipt in receipts)
        now = time.monotonic()
        if not working:
            self._marks.clear()
        elif receipts or not self._marks:
            self._marks.append((now, self._tasks, self._cost_left))
            while len(self._marks) > 2 and now - self._marks[1][0] > _RATE_SECONDS:
                self._marks.popleft()

    def estimate(self) -> tuple[float | None, float | None]:
        if len(self._marks) < 2:
            return None, None
        (then, tasks_then, cost_then), (now, *_) = self._marks[0], self._marks[-1]
        seconds_left = max(self._cost_left, 0) * (now - then) / (cost_then - self._cost_left)
        return (self._tasks - tasks_then) / (now - then), seconds_left
