from types import SimpleNamespace

import numpy as np
import pytest

from qso_dask.engine import evidences, job
from qso_dask.inference import cost
from qso_dask.inference.result import Status
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS
from qso_dask.runs.method import Method

OU = Method(MODELS["ou"], load_priors(), EstimatorSettings(), fit=False)


@pytest.mark.parametrize("seed", range(20))
def test_partitions_cover_what_is_left_once_and_stay_small(seed, monkeypatch):
    random = np.random.default_rng(seed)
    n, chunk, retry = random.integers(1, 3000), random.integers(50, 1000), seed % 2 == 1
    status = random.choice(5, n, p=random.dirichlet(np.ones(5)))
    n_epochs = random.integers(0, 4000, n)
    monkeypatch.setattr(cost, "seconds", lambda model, n_epochs, *_: n_epochs * 1e-5)
    monkeypatch.setattr(job, "MAX_EPOCHS", 200_000)
    store = SimpleNamespace(
        folder=SimpleNamespace(curves=None, journal=None),
        attrs={"input_digest": ""},
        fingerprint=str,
        bands=None,
        whole=lambda name: n_epochs,
        blocks=lambda: (slice(start, start + chunk) for start in range(0, n, chunk)),
        read=lambda variable, model, rows: status[rows],
    )
    planned = job.plan(
        lambda: evidences.pending(store, [OU], retry), n_epochs, cores=2, longest=1.0
    )

    wanted = [Status.PENDING, *([Status.FAILED, Status.NOT_CONVERGED] * retry)]
    assert sorted(row for tasks in planned for row in tasks.rows) == [
        row for row in range(n) if status[row] in wanted
    ]
    for tasks in planned:
        first, last = tasks.rows[0], tasks.rows[-1]
        assert first // chunk == last // chunk
        assert n_epochs[tasks.rows[1:]].sum() <= 200_000
        assert tasks.seconds <= 1 + 0.04 * tasks.job.computation.effort
        assert [row for piece in tasks.split(8) for row in piece.rows] == list(tasks.rows)
