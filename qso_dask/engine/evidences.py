"""The job whose tasks are one model's evidences, each kept in a run's results."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask.curves.bands import Bands
from qso_dask.curves.curve import LightCurve
from qso_dask.engine.job import Job, Partition, Pending
from qso_dask.errors import InputError
from qso_dask.inference import cost
from qso_dask.inference.result import Estimate, Status, by_band
from qso_dask.models.parts.bands import BY_BAND
from qso_dask.runs import schema
from qso_dask.runs.method import Method
from qso_dask.runs.store import ResultStore

RETRY_EFFORT = 8
"""How much harder `--retry` works on a task that did not converge; the seed stays the same."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """A `Computation`."""

    method: Method
    effort: int = 1
    bands: Bands | None = None

    @property
    def label(self) -> str:
        return self.method.model.name

    def __call__(self, curve: LightCurve, trial: None) -> Estimate:
        from qso_dask.inference.estimate import estimate  # it loads the compiler

        model, priors, settings = self.method.model, self.method.priors, self.method.settings
        found = estimate(curve, model, priors, settings, fit=self.method.fit, effort=self.effort)
        if found.status == Status.FAILED:
            raise InputError("the estimator found no finite evidence")
        numbers = [found.log10_evidence, found.log10_evidence_error, found.max_log_likelihood]
        numbers += [
            *found.parameters[:, 0].tolist(),
            found.mode_probability if model.periodic else 0,
        ]
        # The store takes NaN beside the status `ok` for damage, so none may be saved.
        if found.status == Status.OK and any(map(math.isnan, numbers)):
            raise InputError("the estimator gave NaN for the evidence or a parameter")
        return found

    def tabulate(self, outcomes: Sequence[Estimate | None]) -> dict[str, NDArray[Any]]:
        model = self.method.model
        estimates = [
            own or Estimate.missing(Status.FAILED, len(model.reported)) for own in outcomes
        ]
        values: dict[str, NDArray[Any]] = {
            name: np.array([getattr(estimate, name) for estimate in estimates], dtype)
            for name, dtype in {**schema.TASK_VARIABLES, **schema.group_scalars(model)}.items()
        }
        parameters = np.array([estimate.parameters for estimate in estimates])
        values |= {own.name: parameters[:, k] for k, own in enumerate(model.reported)}
        if self.bands:
            values |= {stem: by_band(estimates, stem, len(self.bands.names)) for stem in BY_BAND}
        return values

    def seconds(self, n_epochs: NDArray[Any], baseline: NDArray[Any]) -> NDArray[np.float64]:
        method, days = self.method, np.nan_to_num(baseline)
        each = cost.seconds(method.model, n_epochs, days, method.settings, method.priors)
        return self.effort * np.broadcast_to(np.maximum(each, 1e-5), n_epochs.shape)


def efforts(retry: bool) -> dict[Status, int]:
    """The statuses of the tasks to compute, and how hard to work on each."""
    again = {Status.FAILED: 1, Status.NOT_CONVERGED: RETRY_EFFORT} if retry else {}
    return {Status.PENDING: 1, **again}


def pending(
    store: ResultStore,
    methods: Sequence[Method],
    retry: bool,
    only: Mapping[str, NDArray[np.bool_]] = {},
) -> Iterator[Pending]:
    """All that is left to do, a chunk of the results at a time.

    For a model in `only`, just on the curves that it marks.
    """
    n_epochs, baseline = store.whole("n_epochs"), store.whole("baseline")
    where = store.folder.curves, store.attrs["input_digest"], store.folder.journal
    for method in methods:
        name = method.model.name
        for block in store.blocks():
            status = store.read("status", name, block)
            allowed = only[name][block] if name in only else True
            for wanted, effort in efforts(retry and name not in only).items():
                if (rows := block.start + np.flatnonzero((status == wanted) & allowed)).size:
                    evidence = Evidence(method, effort, store.bands)
                    seconds = evidence.seconds(n_epochs[rows], baseline[rows])
                    job = Job(evidence, *where, store.fingerprint(name))
                    yield Pending(Partition(job, rows, seconds.sum()), seconds)
