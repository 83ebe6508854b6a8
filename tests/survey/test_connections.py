"""What the death of one connection does to the others, and to the driver's output."""

import asyncio
import io
import logging
import socket
import ssl
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from qso_dask.engine.clusters.local import Local
from qso_dask.runs.folder import RunFolder


@pytest.fixture
def cluster(tmp_path):
    cluster = Local(1)
    with cluster.reserve(RunFolder(tmp_path), models=()):
        yield cluster


def connection(keys, stack):
    """The scheduler's end and a worker's."""
    with socket.create_server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(1) as thread:
        calling = socket.create_connection(server.getsockname())
        listen = keys.get_listen_args("scheduler")["ssl_context"]
        ours = thread.submit(listen.wrap_socket, server.accept()[0], server_side=True)
        theirs = keys.get_connection_args("worker")["ssl_context"].wrap_socket(calling)
    ours.result().send(b".")
    theirs.recv(1)  # The session's tickets come with it; reading them later would hide the fault.
    return stack.enter_context(ours.result()), stack.enter_context(theirs)


@pytest.mark.parametrize("side", [1, -1], ids=["listening", "calling"])
def test_writing_to_a_dead_peer_breaks_no_other_connection(cluster, side):
    """Plain `Security` fails this with Python 3.15 and OpenSSL 3.6, but not 3.11 and 3.0."""
    cluster.connect()
    with ExitStack() as stack:
        healthy, peer = connection(cluster.client.security, stack)[::side]
        doomed, victim = connection(cluster.client.security, stack)[::side]
        victim.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        victim.close()
        with pytest.raises(OSError):
            while True:
                doomed.send(b"task")

        healthy.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            healthy.recv(7)
        healthy.setblocking(True)
        peer.send(b"receipt")
        assert healthy.recv(7) == b"receipt"


def test_dask_is_silent_until_its_last_moment(cluster, monkeypatch):
    logger, printed = logging.getLogger("distributed"), io.StringIO()
    monkeypatch.setattr(logger, "handlers", [logging.StreamHandler(printed)])

    async def complain_at_the_end():
        try:
            await asyncio.Event().wait()
        finally:
            logger.getChild("batched").error("Batched Comm Closed")

    cluster.connect()
    task = asyncio.run_coroutine_threadsafe(complain_at_the_end(), cluster.client.loop.asyncio_loop)
    cluster.close()
    assert task.cancelled()
    logger.error("The user's own cluster")
    assert printed.getvalue() == "The user's own cluster\n"
