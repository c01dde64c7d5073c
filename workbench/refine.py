"""anrad refine: learn an agent's recent frames, less all that is near an alert."""

import argparse
import time
from collections.abc import Iterator
from itertools import accumulate, count

import numpy as np

from anrad.agent.recording.novelty import Novelty
from anrad.compiler.episode import Trust
from anrad.compiler.updating import earlier_of, update
from anrad.model_format.arrays import Bool
from anrad.model_format.detectors import lineage
from anrad.model_format.errors import AnradError, tell
from anrad.model_format.frames import Batch, is_calls
from anrad.workbench.feedback.deployment import Deployment, Incident
from anrad.workbench.feedback.selection import filtered, in_contexts, of_incidents

_MOST_CELLS = 20_000_000  # beyond them common work is sampled, to bound the time and the disk
_FEWEST_FRAMES = 100
_SUSPECT_SECONDS = 3600.0  # for which an earlier alert's process or stream stays left out


def run(options: argparse.Namespace) -> int:
    deployment = Deployment(options)
    if not deployment.recent():
        raise AnradError(f"{deployment.log} has no recent frames; give the agent a recent_size")
    with deployment.locked():
        earlier = earlier_of(deployment.stored, deployment.model_path, Trust.UNATTENDED)
        since, now = earlier.training.refined_until, time.time()
        quiet = _Quiet(
            deployment, since if since <= now else 0.0, now - deployment.config.refine_margin
        )
        totals = accumulate(len(batch.stream) for batch in quiet.batches())
        if not any(total >= _FEWEST_FRAMES for total in totals):
            tell(
                f"too few new frames lie clear of alerts, of {quiet.frames:,}; nothing was changed"
            )
            return 0
        print(
            f"{quiet.frames:,} recent frames; alerts left out, with all near them: {quiet.alerts}"
        )
        earlier = earlier._replace(training=earlier.training._replace(refined_until=quiet.until))
        deployment.offer(update(earlier, quiet.batches()), options.output, is_agreed=True)
    return 0


class _Quiet:
    """The recent frames between two times that no alert casts doubt on."""

    def __init__(self, deployment: Deployment, since: float, until: float) -> None:
        self._deployment, self._since, self._files = deployment, since, deployment.recent(since)
        self._model = deployment.stored.model
        self.frames, self.until = 0, since

        def counted(batch: Batch) -> Batch:
            times = batch.time[(batch.time > since) & (batch.time <= until)]
            self.frames, self.until = self.frames + len(times), float(times.max(initial=self.until))
            return batch

        # The log has only the last of an alert's repeats, and an incident alerts only at its start.
        alerts = deployment.replay(map(counted, deployment.batches(self._files)))
        replayed = [
            incident
            for incident in map(Incident.replayed, alerts)
            if incident.end > since - _SUSPECT_SECONDS
        ]
        logged = [
            incident
            for incident in deployment.incidents.values()
            if incident.end > since - _SUSPECT_SECONDS
        ]
        self.alerts = max(
            sum(incident.end > since for incident in found) for found in (logged, replayed)
        )
        self._incidents = [*logged, *replayed]

    def batches(self) -> Iterator[Batch]:
        model, margin = self._model, self._deployment.config.refine_margin
        on_calls, known = is_calls(model.features), {context.name for context in model.contexts}
        # An intruder's other processes may have raised nothing, so no call near an alert counts.
        near = self._incidents if on_calls else []
        starts = np.sort([incident.start - margin for incident in near])
        ends = np.sort([incident.end + margin for incident in near])
        suspects = {incident.pid for incident in self._incidents if incident.pid}
        turns, stride = count(), self.frames * len(model.features) // _MOST_CELLS + 1
        novelty = Novelty() if on_calls and stride > 1 else None

        def keep(batch: Batch) -> Bool:
            suspects.update(
                sighting.process.pid
                for sighting in batch.sightings
                if sighting.process.parent_pid in suspects
            )
            is_rare = novelty is not None and novelty.judge(batch).is_rare.any()
            kept = (batch.time > self._since) & (batch.time <= self.until)
            kept &= is_rare or next(turns) % stride == 0
            kept &= starts.searchsorted(batch.time, "right") == ends.searchsorted(batch.time)
            kept &= ~of_incidents(batch, self._incidents) & ~np.isin(batch.owner, list(suspects))
            return kept & in_contexts(batch, known) if lineage.NAME in model.sections else kept

        return filtered(self._deployment.batches(self._files), keep)
