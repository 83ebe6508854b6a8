"""The adaptive estimator: importance sampling from a proposal fitted to the posterior.

Tempered rounds move the proposal from the prior to the posterior. The evidence then comes from
fresh points of a fixed proposal, and its error from the scatter between independent scramblings.
A measurement that misses its aim is used only to fit a richer proposal for a larger one.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qso_dask.inference.integral import DEX, Batch, Integral, Stream
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.plan import ONE_CLIMB, USUAL_EPOCHS, Plan, is_unfamiliar, plan_for
from qso_dask.inference.proposal import Proposal
from qso_dask.inference.starts import is_remote, is_split, other_starts, white_starts
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.mixture import temper

REPLICATES = 16

_SMALL_SAMPLE = 1.15
"""A scatter from 16 values, accepted because it is small, falls short of the truth by this."""
_MAX_ROUNDS = 40
_ROUNDS_PER_CLUSTERING = 3
_USUAL_ROUNDS = 3
_RESTART_WIDTH = 0.3
_HOPELESS = 15.0
"""A scout that ends this far below the best ln evidence is not followed up."""
_MAX_STAGES, _MAX_REVISIONS = 8, 2
_EASY_SIZE = 2**15
_MAX_SIZE = 2**19
_MAX_COMPONENTS = 28
_ENOUGH_FOR_ONE_CLIMB = 60
"""Bayes factors then scatter by some 0.03 dex, which changes a p-value by under 1%."""
_LOST = 30
"""With fewer effective samples than this, the scatter of the replicates says nothing."""


@dataclass(frozen=True, eq=False)
class _Sample:
    z: Floats
    log_weight: Floats
    batch: Batch


def integrate(integrand: Integrand, stream: Stream, target: float, effort: float) -> Integral:
    """Sample until the error, in dex, is within `target`, or the budget is spent."""
    plan = plan_for(integrand.model, effort)
    size, largest = plan.measurement, min(_MAX_SIZE, 4 * _EASY_SIZE * math.ceil(effort))

    def measured(proposal: Proposal) -> tuple[_Sample, Integral, float]:
        uniform = stream.sobol(len(integrand.axes), size, REPLICATES)
        sample = _weigh(integrand, *proposal.draw(uniform, REPLICATES))
        return sample, *_measure(sample, plan.unseen + integrand.unseen / effort)

    for revisions in range(_MAX_REVISIONS, -1, -1):
        sample, integral, effective = measured(first := adapt(integrand, stream, plan))
        if not (revisions and integrand.revise(sample.z, integral)):
            break
    earlier: tuple[_Sample, Integral] | None = None
    for stage in range(1, _MAX_STAGES + 1):
        # An earlier, higher value may have touched a mode that this sample missed.
        drop = earlier[1].log10_evidence - integral.log10_evidence if earlier else 0.0
        agrees = not earlier or drop <= 4 * math.hypot(earlier[1].error, integral.error)
        # While samples are cheap, aim well below the target.
        aim = target * min(1.0, max(0.4, math.sqrt(size / (_EASY_SIZE * effort))))
        if integral.error <= aim and agrees:
            return replace(integral, error=max(integral.error, integrand.doubt))
        if stage == _MAX_STAGES or (size == largest and stage > 3):
            break
        pooled = [sample, earlier[0]] if earlier else [sample]
        components = min(_MAX_COMPONENTS, max(plan.components, first.size // 2) + 2 * stage)
        z = np.hstack([part.z for part in pooled])
        weight = temper(
            np.concatenate([part.log_weight for part in pooled]), float(plan.effective)
        )[0]
        proposal = _clustered(integrand, stream, z, weight, components)
        if first.size > plan.components + 1:  # clusters of few samples can lose one of its modes
            proposal = proposal.backed_by(first)
        earlier = sample, integral
        size = min(largest, size * (4 if integral.error > 3 * aim and effective > size / 16 else 2))
        sample, integral, effective = measured(proposal)
    doubt = max(2 * integral.error, abs(drop), float(effective < _LOST), integrand.doubt)
    return Integral(integral.log10_evidence, doubt, integral.batch, integral.weight)


def integrate_briefly(integrand: Integrand, stream: Stream) -> Integral | None:
    """After one climb with no restart; None if that leaves too few effective samples.

    With at most two parameters, points from the prior will do, unless the curve may be white noise.
    The odd and the even points are independent.
    """
    if direct := (dimensions := len(integrand.axes)) <= 2 and not integrand.model.periodic:
        proposal, size = Proposal.prior(dimensions), 2 * ONE_CLIMB.measurement
    else:
        proposal, size = adapt(integrand, stream, ONE_CLIMB), ONE_CLIMB.measurement
    sample = _weigh(integrand, *proposal.draw(stream.sobol(dimensions, size, 2), 2))
    weight, _, effective, log_total = temper(sample.log_weight, 0.0)
    if not effective >= _ENOUGH_FOR_ONE_CLIMB:
        return None
    if direct and white_starts(integrand, (sample.z * weight).sum(axis=1)):
        return None
    log10_evidence = DEX * (log_total - math.log(len(weight)))
    return Integral(log10_evidence, DEX / math.sqrt(effective), sample.batch, weight)


class Climb(NamedTuple):
    """A proposal that was fitted to one mode, and that mode's rough ln evidence."""

    proposal: Proposal
    log_evidence: float
    rounds: int


def adapt(integrand: Integrand, stream: Stream, plan: Plan) -> Proposal:
    """A proposal close to the posterior."""
    model = integrand.model
    if model.linear and not model.noise:  # nothing is left but frequencies, which are mapped
        return Proposal.prior(len(integrand.axes))
    climbs = find_modes(integrand, stream, plan)
    if len(climbs) == 1:
        return climbs[0].proposal
    return Proposal.merged([(climb.proposal, climb.log_evidence) for climb in climbs])


def find_modes(integrand: Integrand, stream: Stream, plan: Plan) -> list[Climb]:
    """The climb from the prior, and those from wherever else there may be a mode."""
    dimensions = len(integrand.axes)
    first = _climb(
        integrand, stream, plan, integrand.explore(stream.sobol(dimensions, plan.exploration))
    )
    centre, climbs = first.proposal.centres[-1], [first]
    usual = (
        first.rounds <= _USUAL_ROUNDS
        and not is_remote(integrand, centre)
        and not is_split(integrand)
        and len(integrand.likelihood.curve) <= USUAL_EPOCHS
    )

    def climb_from(start: Proposal, plan: Plan) -> Climb:
        return _climb(integrand, stream, plan, start.draw(stream.sobol(dimensions, plan.round), 1))

    # A resonance is bent and has long tails, which few points and components would cut off.
    bent = plan._replace(round=4 * plan.round, components=2 * plan.components)
    climbs += [climb_from(start, bent) for start in integrand.hidden_modes(centre, stream)]
    best = max(climbs, key=lambda climb: climb.log_evidence).proposal
    centre = best.centres[-1]
    starts = [z for z in white_starts(integrand, centre) if not best.covers(z)]
    # The first round sees little of a narrow or remote posterior, and may have missed a mode.
    if plan.restarts and (
        is_unfamiliar(integrand.model) or (not usual and len(integrand.model.noise) > 1)
    ):
        starts += other_starts(integrand, centre, stream.sobol(dimensions, plan.restarts))
    for start in starts:
        try:
            scout = climb_from(Proposal.around(start, _RESTART_WIDTH), plan.for_scouts(dimensions))
        except FloatingPointError:  # it started, or strayed, beyond all sense
            continue
        hopeful = scout.log_evidence > max(climb.log_evidence for climb in climbs) - _HOPELESS
        if hopeful and not any(c.proposal.covers(scout.proposal.centres[-1]) for c in climbs):
            climbs.append(climb_from(scout.proposal, plan))
    best = max(climbs, key=lambda climb: climb.log_evidence).proposal
    return climbs + [climb_from(start, plan) for start in integrand.aliases(best, stream)]


def _climb(
    integrand: Integrand, stream: Stream, plan: Plan, points: tuple[Floats, Floats]
) -> Climb:
    """Fit a proposal to its own weighted points, tempering the weights until there is no need."""
    guide = integrand.guide
    for done in range(_MAX_ROUNDS):
        sample = _weigh(guide, *points)
        weight, power, effective, log_total = temper(sample.log_weight, float(plan.effective))
        if not math.isfinite(log_total):
            raise FloatingPointError("the likelihood is not finite anywhere in the prior")
        if plan.components == 1:
            proposal = Proposal.single(sample.z, weight)
        elif done % _ROUNDS_PER_CLUSTERING == 0:
            proposal = _clustered(integrand, stream, sample.z, weight, plan.components)
        else:
            proposal = proposal.refitted(sample.z, weight)
        if power >= plan.power and effective > plan.settled:
            break
        points = proposal.draw(stream.sobol(len(sample.z), plan.round), 1)
    log_total = log_total if power == 1 else temper(sample.log_weight, 0.0)[3]
    return Climb(proposal, log_total - math.log(len(weight)), done + 1)


def _weigh(integrand: Integrand, z: Floats, log_proposal: Floats) -> _Sample:
    batch = integrand(z)
    return _Sample(z, batch.log_density - log_proposal, batch)


def _measure(sample: _Sample, unseen: float) -> tuple[Integral, float]:
    """The integral, and the effective number of samples behind it."""
    weight, _, effective, log_total = temper(sample.log_weight, 0.0)
    if not math.isfinite(log_total):
        raise FloatingPointError("the likelihood is not finite anywhere in the prior")
    excess = weight.reshape(-1, REPLICATES).sum(axis=0) - 1 / REPLICATES
    error = math.sqrt((excess * excess).sum() * REPLICATES / (REPLICATES - 1))
    error = math.hypot(_SMALL_SAMPLE * error * DEX, unseen)
    log_evidence = log_total - math.log(len(weight))
    return Integral(log_evidence * DEX, error, sample.batch, weight), effective


def _clustered(
    integrand: Integrand, stream: Stream, z: Floats, weight: Floats, count: int
) -> Proposal:
    return Proposal.clustered(z, weight, stream.uniform(count), integrand.emphasis)
