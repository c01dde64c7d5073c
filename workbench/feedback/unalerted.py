"""Takes out of a feed what has alerted, and keeps the usual work of the same processes."""

from collections.abc import Iterable, Iterator

import numpy as np

from anrad.model_format.detectors import lineage
from anrad.model_format.errors import printable
from anrad.model_format.frames import Batch, Sighting
from anrad.runtime_c.alerting.grace import is_managed
from anrad.runtime_c.detectors.effects.judge import Judge
from anrad.runtime_c.scorer import Scorer
from anrad.workbench.feedback.deployment import Deployment
from anrad.workbench.feedback.frame_filter import FrameFilter
from anrad.workbench.feedback.selection import causes_of


def unalerted(deployment: Deployment, batches: Iterable[Batch]) -> Iterator[Batch]:
    """Leave out the effects, the launches with all that came of them, and the changed files. What
    has been accepted since is the model's own, and stays."""
    model, incidents = deployment.stored.model, deployment.incidents.values()
    causes = {cause for incident in incidents for cause in incident.causes}
    pids, judge = {incident.pid for incident in incidents}, Judge(model, deployment.config.policy())
    section = model.sections.get(lineage.NAME, lineage.Section((), ()))
    launches, programs = set(section.launches), {binary.program for binary in section.binaries}
    suspects, frame_filter = set[int](), FrameFilter()
    scorer = Scorer(model, scores_frames=False, policy=deployment.config.policy())

    def without_file(sighting: Sighting) -> Sighting:
        process = sighting.process
        is_new = process.upgrade or process.program not in programs
        return sighting if is_new else sighting._replace(process=process._replace(binary=""))

    for batch in batches:
        # The log names a cause as the model of its time saw it.
        _, alerts, joined, *_ = scorer.score(batch)
        causes.update(printable(cause) for alert in alerts for cause in alert.causes)
        causes.update(printable(one.cause) for one in joined)
        for *_, process, is_exec in batch.sightings:
            launch = lineage.Launch(process.parent_program, process.program)
            is_suspect = printable("{} started {}".format(*launch)) in causes
            is_suspect |= process.pid in pids and not is_managed(process)
            if process.parent_pid in suspects or (
                is_exec and is_suspect and launch not in launches
            ):
                suspects.add(process.pid)
        effects = batch.effects
        if effects and causes:
            effects = [one for one in effects if causes.isdisjoint(causes_of(judge, batch, one))]
        batch = batch._replace(effects=effects, sightings=list(map(without_file, batch.sightings)))
        yield frame_filter.apply(batch, ~np.isin(batch.owner, list(suspects)))
