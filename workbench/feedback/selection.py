"""Picks out the frames that an alert, an upgrade or a span of time stands for."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from anrad.model_format.arrays import Bool
from anrad.model_format.detectors import effects, lineage
from anrad.model_format.effects import Effect
from anrad.model_format.errors import printable
from anrad.model_format.frames import Batch, context_at
from anrad.runtime_c.detectors.effects.judge import Judge
from anrad.workbench.feedback.deployment import Deployment, Incident
from anrad.workbench.feedback.frame_filter import FrameFilter


def filtered(batches: Iterable[Batch], keep: Callable[[Batch], Bool]) -> Iterator[Batch]:
    frame_filter = FrameFilter()
    return (frame_filter.apply(batch, keep(batch)) for batch in batches)


def with_own_effects(
    deployment: Deployment, incident: Incident, batches: Iterable[Batch]
) -> Iterator[Batch]:
    """Leave out every effect but those that the alert names, and those of a new program."""
    if effects.NAME not in deployment.stored.model.sections:
        yield from batches
        return
    judge, causes = (
        Judge(deployment.stored.model, deployment.config.policy()),
        deployment.causes(incident),
    )
    is_launch = incident.detector == lineage.NAME

    def is_own(batch: Batch, effect: Effect) -> bool:
        program = context_at(batch, effect.frame)
        if is_launch and (
            program == incident.context or batch.row[effect.frame] == incident.last_row
        ):
            return True
        findings = judge.findings(program, effect, judge.sensitivity.judged(effect))
        found = {printable(finding.cause) for finding in findings}
        return found <= causes if found else not judge.knows(program)

    for batch in batches:
        own = batch.effects and [effect for effect in batch.effects if is_own(batch, effect)]
        yield batch._replace(effects=own)


def in_streams(batch: Batch, names: Collection[str]) -> Bool:
    slots = np.flatnonzero(np.bincount(batch.stream)).tolist() if names else []
    return np.isin(
        batch.stream, [slot for slot in slots if printable(batch.streams[slot].name) in names]
    )


def in_contexts(batch: Batch, names: Collection[str]) -> Bool:
    return np.array([name in names for name in [*batch.context.names, ""]])[batch.context.codes]


def of_incidents(batch: Batch, incidents: Sequence[Incident]) -> Bool:
    """Mark all frames of the processes, or else the streams, that raised them."""
    pids = [incident.pid for incident in incidents if incident.pid]
    names = {incident.stream for incident in incidents if not incident.pid}
    return np.isin(batch.owner, pids) | in_streams(batch, names)


def frames_of_alert(
    deployment: Deployment, incident: Incident, chosen: Collection[int]
) -> Iterator[Batch]:
    """Give its evidence up to the stream's next alert, unless that one is `chosen` too."""
    files = deployment.needed_evidence(incident)[:1]
    logged = [other for other in deployment.incidents.values() if other.stream == incident.stream]
    taken = [
        other
        for other in logged
        if other.id in chosen and other.id == deployment.incident(other.id).id
    ]
    # The log has only the last of an alert's repeats, so the evidence is replayed too.
    replayed = map(Incident.replayed, deployment.replay(deployment.batches(files)))
    others = [
        other
        for other in chain((other for other in logged if other.id not in chosen), replayed)
        if other.stream == incident.stream and abs(other.end - incident.end) < 3600
        if not any(_overlap(other, one) for one in taken)
    ]
    later = [other.first_row for other in others if other.first_row > incident.last_row]
    first = 0
    if any(other.last_row < incident.first_row for other in others):
        first = incident.first_row - deployment.stored.model.window + 1

    def keep(batch: Batch) -> Bool:
        is_inside = (batch.row >= first) & (batch.row < min(later, default=np.inf))
        return is_inside | ~in_streams(batch, {incident.stream})

    return filtered(deployment.batches(files), keep)


def _overlap(first: Incident, second: Incident) -> bool:
    return first.first_row <= second.last_row and second.first_row <= first.last_row


def frames_of_upgrade(
    deployment: Deployment, incident: Incident, left_out: Sequence[Incident]
) -> Iterator[Batch]:
    """Give all that the program's new file has done, but no launch: those alert by themselves."""
    evidence = deployment.needed_evidence(incident)
    files = {
        sighting.process.binary
        for batch in deployment.batches(evidence)
        for sighting in batch.sightings
    }
    others = {
        other.id: other
        for other in deployment.incidents.values()
        if other.is_upgrade and other.context == incident.context and other.id != incident.id
    }
    evidence += chain.from_iterable(map(deployment.evidence, others.values()))
    processes: set[int] = set()

    def keep(batch: Batch) -> Bool:
        for *_, process, _ in batch.sightings:
            if process.program == incident.context:
                (processes.add if process.binary in files else processes.discard)(process.pid)
        is_new = np.isin(batch.owner, list(processes)) & in_contexts(batch, {incident.context})
        return is_new & ~of_incidents(batch, left_out)

    for batch in filtered(
        deployment.batches([*evidence, *deployment.recent(incident.start)]), keep
    ):
        yield batch._replace(
            sightings=[sighting._replace(is_exec=False) for sighting in batch.sightings]
        )


def frames_of_span(
    deployment: Deployment, start: float, end: float, left_out: Sequence[Incident]
) -> Iterator[Batch]:
    def keep(batch: Batch) -> Bool:
        return (batch.time >= start) & (batch.time <= end) & ~of_incidents(batch, left_out)

    return filtered(deployment.batches(deployment.recent(start)), keep)
