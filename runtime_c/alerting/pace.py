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

    def timed(self, evidence: Evidence, at: float) -> Evidence:
        """Give evidence times, if it has none, with its frame `at` that time."""
        if math.isfinite(evidence.first_time + evidence.last_time):
            return evidence
        span = self.frame_seconds * (evidence.last_row - evidence.first_row)
        if math.isfinite(evidence.last_time):
            at = evidence.last_time
        elif evidence.is_lasting and not self.is_calls:
            at += span  # merged words keep the frame of the first
        return evidence._replace(first_time=at - span, last_time=at)


CALLS, ROWS = Pace(True, 0.001, 1), Pace(False, 10.0, 32)


def pace_of(model: Model) -> Pace:
    return CALLS if is_calls(model.features) else ROWS
