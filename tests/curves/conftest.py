from itertools import count

import pytest

import qso_dask as qd
from qso_dask.errors import on_command_line


@pytest.fixture(autouse=True)
def _messages_with_flags():
    """As the command line words them; tests/project/test_api.py checks Python's wording."""
    before = on_command_line.set(True)
    yield
    on_command_line.reset(before)


@pytest.fixture
def ingest(tmp_path_factory):
    """`qd.ingest` to a fresh place."""
    folder, numbers = tmp_path_factory.mktemp("stores"), count()
    return lambda source, **options: qd.ingest(source, folder / f"{next(numbers)}.zarr", **options)


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
