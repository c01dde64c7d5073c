"""What every detector offers the compiler: `Learner` in NAME/learner.py, and `describe` in
NAME/description.py."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from itertools import chain
from typing import Any, NamedTuple

from anrad.compiler.calibration.held_out import HeldOut, Survey
from anrad.compiler.episode import Episode, Trust
from anrad.compiler.hosts import Hosts
from anrad.compiler.settings import Settings
from anrad.compiler.store.frames import ContextFrames
from anrad.feeds.workers import Workers
from anrad.model_format.detectors import DETECTORS
from anrad.model_format.frames import Batch
from anrad.model_format.model import Feature, Model
from anrad.model_format.training import Training
from anrad.runtime_c.native import Frames

Say = Callable[[str], None]

_HEAVY_CELLS = 1 << 20  # a context of so many has tasks for all the cores


class Earlier(NamedTuple):
    """The model that is being updated."""

    model: Model
    training: Training
    trust: Trust


class ContextPlan(NamedTuple):
    name: str
    frames: ContextFrames  # there may be none in an update
    earlier: int | None  # its index in the earlier model
    episode: Episode


class Task(NamedTuple):
    model: Model  # with no sections or thresholds yet
    plans: Sequence[ContextPlan]  # for each context
    settings: Settings
    earlier: Earlier | None
    held_out: HeldOut
    workers: Workers
    progress: Say
    detectors: Collection[str]  # that are learned
    hosts: Hosts

    def each_context[Result](
        self, learn: Callable[["Task", int], Result], stage: str
    ) -> list[Result]:
        """Learn them side by side. `learn` may leave nothing behind but its surveys."""

        def job(index: int, workers: Workers) -> tuple[Result, list[Survey]]:
            own = self._replace(held_out=self.held_out.blank(), workers=workers)
            own = own if workers is self.workers else own._replace(progress=lambda _: None)
            return learn(own, index), own.held_out.surveys

        contexts, features = range(len(self.plans)), len(self.model.features)
        heavy = [n for n in contexts if self.plans[n].frames.count * features >= _HEAVY_CELLS]
        light = sorted({*contexts} - {*heavy})
        results = chain(self.workers.lead(job, heavy), self.workers.share(job, light))
        done = {}
        for index, result in zip(heavy + light, results, strict=True):
            done[index] = result
            self.progress(f"{stage}: {len(done)} of {len(contexts)} contexts done")
        self.held_out.surveys.extend([one for n in contexts for one in done[n][1]])
        return [done[n][0] for n in contexts]


class DetectorLearner(ABC):
    """It sets no threshold, and knows no other detector."""

    def __init__(self, section: Any) -> None:
        """`section` is the earlier model's, a blank one that the feed asks for, or None."""
        self.section = section

    @staticmethod
    def serves(features: Sequence[Feature], settings: Settings) -> bool:
        """Say whether a new model should have this detector, if its feed does not ask for it."""
        return False

    def add(self, batch: Batch, frames: Frames, is_attack: bool) -> None:  # noqa: B027
        """Keep whatever it needs of the input, beyond the frames that are stored for all.

        Of recorded calls it may get only some: a run's first, and any with a sighting or an effect.
        """

    @abstractmethod
    def learn(self, task: Task) -> tuple[Any, Any] | None:
        """Give its section and its state, and leave its held-out evidence with the task."""

    def close(self) -> None:  # noqa: B027
        """Let go of any files."""


class Description(NamedTuple):
    """What `anrad inspect`, the summary and an update's list of changes say of a detector."""

    facts: Mapping[str, Any] = {}
    lines: Sequence[str] = ()
    contexts: Sequence[tuple[Mapping[str, Any], Sequence[str]]] = ()  # facts and lines of each
    sizes: Mapping[str, int] = {}  # by plural noun
    knows: Mapping[str, Sequence[str]] = {}  # by the title under which an update lists new ones
    doubts: Sequence[tuple[Sequence[int], str]] = ()  # each with the contexts that it is about


def learner_of(detector: str) -> type[DetectorLearner]:
    learner: type[DetectorLearner] = import_module(f"{__name__}.{detector}.learner").Learner
    return learner


def descriptions(model: Model) -> list[Description]:
    names = (name for name in DETECTORS if name in model.sections)
    return [import_module(f"{__name__}.{name}.description").describe(model) for name in names]
