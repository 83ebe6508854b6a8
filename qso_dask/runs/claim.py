"""Being a run's only driver."""

import errno
import fcntl
import shutil
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from qso_dask.errors import InputError
from qso_dask.runs.folder import Activity, RunFolder
from qso_dask.storage.files import atomic_file

HEARTBEAT_SECONDS = 2.0
KEYS_PREFIX = ".keys-"

_REMOVAL_PASSES = 4


def check_usable(folder: RunFolder) -> None:
    """Refuse a path that holds anything but a run."""
    if not folder.path.exists() or folder.lock.exists():
        return
    if not folder.path.is_dir():
        raise InputError(f"{folder.path} is a file; --out takes a new folder or an earlier run")
    if any(folder.path.iterdir()):
        from qso_dask.runs.store import ResultStore  # it loads Zarr

        try:
            ResultStore(folder, to_repair=True)
        except InputError as error:
            if error.damage:
                raise
            raise InputError(
                f"{folder.path} holds files that are not a qso-dask run; "
                "give --out a new or empty folder"
            ) from None


@contextmanager
def claim(folder: RunFolder) -> Iterator[Activity]:
    """Be the run's only driver. Changes to the yielded Activity reach `qso-dask status`."""
    check_usable(folder)
    existed = folder.path.exists()
    try:
        folder.path.mkdir(parents=True, exist_ok=True)
        lock = folder.lock.open("ab")
    except OSError as error:
        raise InputError(f"Cannot write to {folder.path}: {error.strerror}") from None
    with lock:
        _refuse_second_driver(folder, lock)
        try:
            with _beating(folder) as activity:
                folder.finish_commit()
                folder.discard_staging()
                for keys in folder.path.glob(f"{KEYS_PREFIX}*"):
                    remove_keys(keys)
                folder.staging.path.mkdir()
                yield activity
        finally:
            folder.discard_staging()
            if not folder.has_results and not folder.committed.exists():
                _vacate(folder, remove=not existed)


def _refuse_second_driver(folder: RunFolder, lock: BinaryIO) -> None:
    """The lock dies with its holder. Where it does not span hosts, the heartbeat decides."""
    other = folder.driver()
    try:
        locked = lock_file(lock, wait=False)
    except BlockingIOError:
        pass
    else:
        if other is None or (locked and other.host == socket.gethostname()):
            return
        time.sleep(4 * HEARTBEAT_SECONDS)
        if folder.driver() in (None, other):
            return
    who = f" (process {other.pid} on {other.host})" if other else ""
    raise InputError(
        f"Another qso-dask{who} is working on {folder.path}. Wait for it or stop it; "
        "`qso-dask status` shows how far it is"
    )


@contextmanager
def _beating(folder: RunFolder) -> Iterator[Activity]:
    activity, stop = Activity(), threading.Event()

    def beat() -> None:
        activity.updated = time.time()
        with suppress(OSError), atomic_file(folder.heartbeat) as file:
            file.write(activity.model_dump_json().encode())

    def keep_beating() -> None:
        while not stop.wait(HEARTBEAT_SECONDS):
            beat()

    beat()
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield activity
    finally:
        stop.set()
        thread.join()
        folder.heartbeat.unlink(missing_ok=True)


def _vacate(folder: RunFolder, remove: bool) -> None:
    """Leave no trace of a run that never began."""
    with suppress(OSError):
        (folder.logs / "local.log").unlink(missing_ok=True)
        folder.logs.rmdir()
    if list(folder.path.iterdir()) == [folder.lock]:
        folder.lock.unlink()
        if remove:
            with suppress(OSError):
                folder.path.rmdir()


def remove_keys(folder: Path) -> None:
    """A job that is just starting leaves marks there, so one pass may not empty the folder."""
    for _ in range(_REMOVAL_PASSES):
        shutil.rmtree(folder, ignore_errors=True)


def lock_file(file: BinaryIO, wait: bool) -> bool:
    """Lock `file` until it is closed. False on a file system without locks, as some Lustre are."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:
        if error.errno in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            return False
        raise
    return True
