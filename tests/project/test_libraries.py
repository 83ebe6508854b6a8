"""What the package relies on in its libraries beyond their documented interfaces.

A failure names what a new version has changed, in `engine/internals.py` (dask), `kernels/jit.py`
(numba), `storage/chunks.py` (Zarr) or `engine/clusters/tls.py` (ssl).
"""

import signal
import ssl
import subprocess
import sys
import urllib.request

import numpy as np
import pytest
import zarr
from distributed import LocalCluster, futures_of
from tornado.web import RequestHandler

from qso_dask.engine import internals
from qso_dask.engine.clusters import tls
from qso_dask.kernels import jit
from qso_dask.kernels.sobol import sobol
from qso_dask.storage.chunks import Chunks, encoding
from qso_dask.storage.metadata import Format, Metadata, consolidate
from tests.survey.harness import thread_client


@pytest.fixture(scope="module")
def client():
    with thread_client() as client:
        yield client


def test_a_bag_of_data_producers_is_queued_on_the_scheduler(client):
    bag = internals.bag_of("doubled", lambda x: [2 * x], [1, 2])
    assert all(task.data_producer for task in bag.dask.layers["doubled"].values())
    kept, tasks = client.persist(bag, optimize_graph=False), client.cluster.scheduler.tasks
    assert [future.result() for future in futures_of(kept)] in ([[2], [4]], [[4], [2]])
    assert client.cluster.scheduler.is_rootish(tasks["doubled", 0])


def test_the_scheduler_knows_its_workers_and_heartbeats_can_be_spaced(client, monkeypatch):
    scheduler, (worker,) = client.cluster.scheduler, client.cluster.workers.values()
    assert internals.event_loop(client).is_running()
    assert internals.worker_name(scheduler, worker.address) == str(worker.name)
    assert internals.is_busy(scheduler, worker.address) is False
    assert internals.own_address_towards(scheduler.address) == "127.0.0.1"
    monkeypatch.setattr(internals, "HEARTBEATS_PER_SECOND", 0.1)
    internals.space_heartbeats(scheduler)
    client.sync(worker.heartbeat)
    assert worker.periodic_callbacks["heartbeat"].callback_time == 10_000


def test_a_page_on_the_scheduler_sees_what_clients_publish(client):
    class Page(RequestHandler):
        def initialize(self, runs):
            self.write(runs["one"])

        def get(self):
            pass

    scheduler = client.cluster.scheduler
    internals.add_page(scheduler, "/page", Page, "key")
    client.set_metadata(["key", "one"], "published")
    with urllib.request.urlopen(f"http://127.0.0.1:{internals.web_port(scheduler)}/page") as page:
        assert page.read() == b"published"


def test_the_dashboard_can_be_added_later():
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=options) as cluster:
        internals.load_dashboard_on_demand(cluster.scheduler)
        port = internals.web_port(cluster.scheduler)
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/status") as page:
            assert b"bokeh" in page.read()


def test_a_clusters_jobs_can_be_counted_and_removed():
    with thread_client() as client:
        cluster = client.cluster
        names = list(internals.started_jobs(cluster))
        assert internals.asked_jobs(cluster) == len(names) == 1
        internals.remove_jobs(cluster, names)
        assert internals.asked_jobs(cluster) == len(internals.started_jobs(cluster)) == 0


def test_importing_jobqueue_leaves_ctrl_c_alone():
    script = (
        "import signal; from qso_dask.engine.internals import import_jobqueue as i; i().SLURMJob; "
        "print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)"
    )
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    assert subprocess.check_output([sys.executable, "-c", script], preexec_fn=restore) == b"True\n"


def test_numba_caches_a_kernel_under_its_qualified_name():
    sobol(1, 1, 1, 1)
    assert jit.SOURCE_HASH in sobol.__qualname__
    assert sobol.stats.cache_path
    assert not jit.awaits_caching(sobol)


def test_numba_builds_scratch_memory_and_pointers():
    @jit.njit
    def copied(values):
        block = jit.scratch(2)
        jit.copy(jit.row(block, 1), jit.at(values, 1), 2)
        return block[jit.LANES + 1], jit.reinterpret(1.0)

    assert copied(np.arange(3.0)) == (2.0, np.float64(1).view(np.int64))


@pytest.mark.parametrize("shards", [None, (8,)])
def test_zarr_and_the_package_read_each_others_chunks(tmp_path, shards):
    form = Format("test", version=2, checksum_group="group", attributes=frozenset())
    root = zarr.create_group(tmp_path, attributes={"format": "test", "format_version": 2})
    root.create_group("group")
    array = root.create_array("x", shape=(8,), chunks=(4,), shards=shards, dtype="f8", **encoding())
    array[:] = np.arange(8)
    consolidate(tmp_path, form)
    chunks = Chunks(Metadata(tmp_path, form, "remedy"), "x")
    np.testing.assert_array_equal(chunks.read(), np.arange(8))
    if not shards:
        chunks.write(1, np.full(4, 9.0))
        assert array[:].tolist() == [0, 1, 2, 3, 9, 9, 9, 9]


def test_ssl_makes_sockets_of_our_class():
    context = tls.Keys.temporary().get_connection_args("client")["ssl_context"]
    with context.wrap_socket(ssl.socket(), server_hostname="x") as wrapped:
        assert type(wrapped).read is not ssl.SSLSocket.read
