"""Picks out the frames that an alert, an upgrade or a span of time stands for."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from anrad.model_format.arrays import Bool
from anrad.model_format.detection import HIGH
from anrad.model_format.detectors import effects, lineage
from anrad.model_format.effects import Effect
from anrad.model_format.errors import printable
from anrad.model_format.frames import Batch, Sighting, context_at
from anrad.runtime_c.alerting.alert import DEEDS, Kind
from anrad.runtime_c.detectors.effects.judge import Judge
from anrad.workbench.feedback.deployment import Deployment, Incident
from anrad.workbench.feedback.frame_filter import FrameFilter

_ROWS_AROUND = 256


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
    is_launch = (incident.detector, incident.kind) == (lineage.NAME, Kind.NEW_LAUNCH)

    def is_own(batch: Batch, effect: Effect) -> bool:
        program = context_at(batch, effect.frame)
        if is_launch and (
            program == incident.context or batch.row[effect.frame] == incident.last_row
        ):
            return True
        found = causes_of(judge, batch, effect)
        return found <= causes if found else not judge.knows(program)

    for batch in batches:
        own = batch.effects and [effect for effect in batch.effects if is_own(batch, effect)]
        yield batch._replace(effects=own)


def with_own_files(
    deployment: Deployment, incident: Incident, batches: Iterable[Batch]
) -> Iterator[Batch]:
    """Teach no other file of a known program, unless the alert names it: one host's may be bad."""
    section = deployment.stored.model.sections.get(lineage.NAME)
    known = {binary.program for binary in section.binaries} if section else set()
    causes = deployment.causes(incident)

    def own(sighting: Sighting) -> Sighting:
        process = sighting.process
        if process.program not in known or f"new file {process.binary}" in causes:
            return sighting
        return sighting._replace(process=process._replace(binary=""))

    return (batch._replace(sightings=list(map(own, batch.sightings))) for batch in batches)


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


def leaving_out(
    deployment: Deployment, files: Sequence[Path], incidents: Sequence[Incident]
) -> Callable[[Batch], Bool]:
    """Make the test for frames that are clear of some alerts, of all their repeats, and of the
    descendants of all those."""
    causes = set().union(*map(deployment.causes, incidents))
    model, found = deployment.stored.model, list(incidents)
    judge = effects.NAME in model.sections and Judge(model, deployment.config.policy())
    pids = {incident.pid for incident in incidents}

    def noted(batch: Batch) -> Batch:
        """A repeat that arrives with another raises no alert of its own."""
        for effect in batch.effects or ():
            if judge and not causes.isdisjoint(causes_of(judge, batch, effect)):
                pids.add(int(batch.owner[effect.frame]))
        for *_, process, is_exec in batch.sightings:
            if (
                is_exec
                and printable(f"{process.parent_program} started {process.program}") in causes
            ):
                pids.add(process.pid)
        return batch

    for alert in deployment.replay(map(noted, deployment.batches(files))) if incidents else ():
        is_alike = any(alert.context == incident.context for incident in incidents)
        if is_alike and printable(alert.causes[0]) in causes:
            found.append(Incident.replayed(alert))
    pids = (pids | {incident.pid for incident in found}) - {0}

    def is_clear(batch: Batch) -> Bool:
        for *_, process, _ in batch.sightings:
            pids.update([process.pid] * (process.parent_pid in pids))
        return ~of_incidents(batch, found) & ~np.isin(batch.owner, list(pids))

    return is_clear


def causes_of(judge: Judge, batch: Batch, effect: Effect) -> set[str]:
    program, judged = context_at(batch, effect.frame), judge.sensitivity.judged(effect)
    host = batch.streams[batch.stream[effect.frame]].host_or_local
    return {printable(finding.cause) for finding in judge.findings(program, effect, judged, host)}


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
    evidence += deployment.recent(incident.start)
    processes, is_clear = set[int](), leaving_out(deployment, evidence, left_out)
    # An intrusion in the new file is no part of the upgrade, unless it is the alert that was named.
    grave = [
        Incident.replayed(alert)
        for alert in deployment.replay(deployment.batches(evidence))
        if alert.kind in DEEDS or alert.severity == HIGH
        if printable(alert.causes[0]) not in incident.causes[:1]
    ]

    def keep(batch: Batch) -> Bool:
        for *_, process, _ in batch.sightings:
            if process.program == incident.context:
                (processes.add if process.binary in files else processes.discard)(process.pid)
        is_new = np.isin(batch.owner, list(processes)) & in_contexts(batch, {incident.context})
        for other in grave:
            first, last = other.first_row - _ROWS_AROUND, other.last_row + _ROWS_AROUND
            is_near = (batch.row >= first) & (batch.row <= last)
            is_new &= ~(is_near & in_streams(batch, {other.stream})) if is_near.any() else True
        return is_new & is_clear(batch)

    for batch in filtered(deployment.batches(evidence), keep):
        yield batch._replace(
            sightings=[sighting._replace(is_exec=False) for sighting in batch.sightings]
        )


def frames_of_span(
    deployment: Deployment, start: float, end: float, left_out: Sequence[Incident]
) -> Iterator[Batch]:
    is_clear = leaving_out(deployment, deployment.recent(start), left_out)

    def keep(batch: Batch) -> Bool:
        return (batch.time >= start) & (batch.time <= end) & is_clear(batch)

    return filtered(deployment.batches(deployment.recent(start)), keep)
