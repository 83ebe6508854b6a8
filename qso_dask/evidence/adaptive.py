"""The adaptive estimator: importance sampling from a proposal fitted to the posterior.

Tempered rounds move the proposal from the prior to the posterior. The evidence then comes from
fresh points of a fixed proposal, and its error from the scatter between independent scramblings.
A measurement that misses its aim is used only to fit a richer proposal for a larger one.
"""

import math
from dataclasses import dataclass

import numpy as np

from qso_dask.evidence.integral import DEX, Integral, Stream
from qso_dask.evidence.posterior import Batch, Posterior
from qso_dask.evidence.proposal import Proposal
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.mixture import temper

REPLICATES = 16

_MAX_ROUNDS = 40
_MAX_STAGES = 8
_EASY_SIZE = 2**15
_MAX_SIZE = 2**19
_MAX_COMPONENTS = 12
_FIT_SIZE = 2048
_LOST = 30
"""With fewer effective samples than this, the scatter of the replicates says nothing."""


@dataclass(frozen=True, eq=False)
class _Sample:
    z: Floats
    log_weight: Floats
    batch: Batch


def integrate(
    posterior: Posterior,
    stream: Stream,
    target: float,
    effort: float,
    start: Proposal | None = None,
) -> Integral:
    dimensions = len(posterior.axes)
    proposal = adapt(posterior, stream, effort, start)
    size = _power_of_two((512 if dimensions < 3 else 1024 if dimensions < 5 else 2048) * effort)
    largest = min(_MAX_SIZE, _power_of_two(4 * _EASY_SIZE * effort))
    earlier: tuple[_Sample, Integral] | None = None
    for stage in range(1, _MAX_STAGES + 1):
        sample = _draw(posterior, proposal, stream, size, REPLICATES)
        integral, effective = _measure(sample)
        # An earlier, higher value may have touched a mode that this sample missed.
        drop = earlier[1].log10_evidence - integral.log10_evidence if earlier else 0.0
        agrees = not earlier or drop <= 4 * math.hypot(earlier[1].error, integral.error)
        # While samples are cheap, aim so far below the target that it holds at three sigma.
        aim = target * min(1.0, max(1 / 3, math.sqrt(size / (_EASY_SIZE * effort))))
        if integral.error <= aim and agrees:
            return integral
        if stage == _MAX_STAGES or (size == largest and stage > 3):
            break
        pooled = [sample, earlier[0]] if earlier else [sample]
        proposal = _refit(pooled, stream, min(_MAX_COMPONENTS, 1 + 2 * stage))
        earlier = sample, integral
        size = min(largest, size * (4 if integral.error > 3 * aim and effective > size / 16 else 2))
    doubt = max(2 * integral.error, abs(drop), 1.0 if effective < _LOST else 0.0)
    return Integral(integral.log10_evidence, doubt, integral.batch, integral.weight)


def adapt(
    posterior: Posterior, stream: Stream, effort: float, start: Proposal | None = None
) -> Proposal:
    """Fit a proposal to its own weighted points, tempering the weights until there is no need."""
    dimensions = len(posterior.axes)
    proposal = start or Proposal.prior(dimensions)
    size = _power_of_two((128 if dimensions < 2 else 256 if dimensions < 3 else 512) * effort)
    enough = size / 8
    for _ in range(_MAX_ROUNDS if dimensions else 0):
        sample = _draw(posterior, proposal, stream, size, 1)
        weight, power, effective, _ = temper(sample.log_weight, enough)
        proposal = Proposal.fit(sample.z, weight, _ONE)
        if power == 1 and effective > 1.5 * enough:
            break
    return proposal.guarded(proposal)


_ONE = np.zeros(1)


def _draw(
    posterior: Posterior, proposal: Proposal, stream: Stream, size: int, replicates: int
) -> _Sample:
    z, log_proposal = proposal.draw(stream.sobol(len(posterior.axes), size, replicates), replicates)
    batch = posterior(z)
    return _Sample(z, batch.log_density - log_proposal, batch)


def _measure(sample: _Sample) -> tuple[Integral, float]:
    """The integral, and the effective number of samples behind it."""
    weight, _, effective, log_total = temper(sample.log_weight, 0.0)
    if not math.isfinite(log_total):
        raise FloatingPointError("the likelihood is not finite anywhere in the prior")
    excess = weight.reshape(-1, REPLICATES).sum(axis=0) - 1 / REPLICATES
    error = math.sqrt((excess * excess).sum() * REPLICATES / (REPLICATES - 1))
    log_evidence = log_total - math.log(len(weight))
    return Integral(log_evidence * DEX, error * DEX, sample.batch, weight), effective


def _refit(samples: list[_Sample], stream: Stream, components: int) -> Proposal:
    z = np.concatenate([sample.z for sample in samples], axis=1)
    log_weight = np.concatenate([sample.log_weight for sample in samples])
    weight, _, effective, _ = temper(log_weight, 16.0 * len(z))
    if len(weight) > _FIT_SIZE:
        marks = (np.arange(_FIT_SIZE) + 0.5) / _FIT_SIZE
        chosen, copies = np.unique(np.searchsorted(np.cumsum(weight), marks), return_counts=True)
        z, weight = z.take(chosen, axis=1), copies / _FIT_SIZE
    mixture = Proposal.fit(z, weight, stream.uniform(components))
    return mixture.guarded(Proposal.fit(z, weight, _ONE))


def _power_of_two(at_least: float) -> int:
    return 1 << math.ceil(math.log2(at_least))
