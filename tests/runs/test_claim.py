import errno
import fcntl
import threading
import time

import pytest

from qso_dask import InputError
from qso_dask.runs import claim as module
from qso_dask.runs.claim import claim
from qso_dask.runs.folder import Activity, RunFolder
from qso_dask.storage.files import atomic_file


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The folder of a driver on another host, on a file system without locks."""

    def no_locks(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", no_locks)
    monkeypatch.setattr(module, "HEARTBEAT_SECONDS", 0.5)
    (tmp_path / "qso-dask.lock").touch()
    beat(tmp_path)
    return RunFolder(tmp_path)


def beat(path):
    with atomic_file(path / "driver.json") as file:
        file.write(Activity(host="login2", pid=7, updated=time.time()).model_dump_json().encode())


def test_a_heartbeat_refuses_a_second_driver(folder):
    later = threading.Timer(0.5, beat, [folder.path])
    later.start()
    with pytest.raises(InputError, match=r"process 7 on login2"), claim(folder):
        pass
    later.join()


def test_a_heartbeat_that_has_stopped_blocks_nothing(folder):
    with claim(folder) as activity:
        assert folder.driver().pid == activity.pid


def test_a_run_that_never_began_leaves_no_folder(tmp_path):
    with pytest.raises(ZeroDivisionError), claim(RunFolder(tmp_path / "run")):
        raise ZeroDivisionError
    assert not any(tmp_path.iterdir())
