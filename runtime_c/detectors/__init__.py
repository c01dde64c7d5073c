"""What every detector offers the runtime. Each is the class `Scorer` in NAME/scorer.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from anrad.model_format.arrays import F32, F64, U16
from anrad.model_format.frames import Batch
from anrad.model_format.model import Model
from anrad.model_format.objects import Policy
from anrad.runtime_c.alerting.alert import Alert, Evidence
from anrad.runtime_c.native import Frames

if TYPE_CHECKING:
    from anrad.runtime_c.detectors.confabulation.recall import Recall

Step = Callable[[], object]  # on one frame; what it returns is true if there is evidence


class Setup(NamedTuple):
    model: Model
    names: Sequence[Sequence[str]]  # of each feature's symbols; they grow with the input
    recall: "Recall"  # on the back end that was chosen
    scores_alone: bool  # the frames' scores are wanted, and no other detector gives any
    policy: Policy
    are_ranges_watched: bool  # some detector says when a number leaves its known range


class DetectorScorer(ABC):
    """It decides nothing, and knows no other detector."""

    may_be_late = False  # frames that it has seen may yet give evidence

    @abstractmethod
    def observe(self, batch: Batch, frames: Frames, scores: U16) -> Iterable[Evidence]:
        """Take the next frames. `scores` come from the detectors before it, and may be changed."""

    def suspect(self, frame: int) -> str | None:
        """Name what is plainly wrong in a frame that it has just seen, if anything is."""
        return None

    def weigh(self, batch: Batch, evidence: Evidence) -> Evidence | None:
        """Lessen or hold back another detector's evidence, where it has the better view."""
        return evidence

    def amend(self, alert: Alert) -> Alert:
        """Add what it knows to another detector's alert about the frames that it has just seen."""
        return alert

    def close(self, streams: Sequence[int]) -> F32 | F64 | None:
        """Forget streams that have ended. Give its part of their scores, if it has one."""
        return None

    def bind(self, frames: Frames, struct: Any, scores: U16) -> list[Step] | None:
        """Give `observe` on fixed buffers of one frame, for a stream that it has met; or None."""
        return None

    def collect(self, batch: Batch) -> Iterable[Evidence]:
        """Give the evidence that those steps have found."""
        return ()


def scorer_of(detector: str, setup: Setup) -> DetectorScorer:
    # Imported only where needed, so that the agent stays small.
    scorer: DetectorScorer = import_module(f"{__name__}.{detector}.scorer").Scorer(setup)
    return scorer
