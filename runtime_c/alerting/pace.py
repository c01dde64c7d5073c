"""How time is reckoned: system calls come by the thousand, and rows may be minutes apart."""

import math
from typing import NamedTuple

from anrad.model_format.frames import is_calls
from anrad.model_format.model import Model
from anrad.runtime_c.alerting.alert import Evidence

LASTING_SECONDS = 10.0  # the least between two words that a cause is still there


class Pace(NamedTuple):
    is_calls: bool
    frame_seconds: float  # what a frame stands for if the input has no clock
    lasting_frames: int  # as LASTING_SECONDS

    def placed(self, evidence: Evidence, position: int, time: float, interval: float) -> Evidence:
        """Give evidence its place in its stream, and times if it has none, from its frame's."""
        later = evidence.position
        evidence = evidence._replace(position=position + later, interval=interval)
        if math.isfinite(evidence.first_time + evidence.last_time):
            return evidence
        span, last = (
            self.frame_seconds * (evidence.last_row - evidence.first_row),
            evidence.last_time,
        )
        last = last if math.isfinite(last) else time + span * later / max(evidence.frames, 1)
        return evidence._replace(first_time=last - span, last_time=last)


CALLS, ROWS = Pace(True, 0.001, 1), Pace(False, 10.0, 32)


def pace_of(model: Model) -> Pace:
    return CALLS if is_calls(model.features) else ROWS
