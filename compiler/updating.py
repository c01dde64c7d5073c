"""Merges new input into a model, without its old data. See docs/updating.md."""

from collections.abc import Callable, Iterable, Sequence

from anrad.compiler.detectors import Earlier, Say
from anrad.compiler.episode import Trust
from anrad.compiler.hosts import Hosts
from anrad.compiler.settings import PRESETS
from anrad.compiler.training import train
from anrad.feeds.recordings.frames import Runs
from anrad.feeds.workers import Workers
from anrad.model_format.atomic import PathName
from anrad.model_format.detectors import DETECTORS
from anrad.model_format.errors import MalformedError, VersionError
from anrad.model_format.frames import Batch
from anrad.model_format.model import Feature, ModelFile
from anrad.model_format.training import unpack_training


def earlier_of(stored: ModelFile, path: PathName, trust: Trust = Trust.CHOSEN) -> Earlier:
    if lacking := sorted(stored.model.sections.keys() - DETECTORS):
        raise VersionError(f"{path}: this anrad lacks its detector {lacking[0]}; upgrade anrad")
    try:
        if stored.model.preset not in PRESETS:
            raise MalformedError("its preset is unknown")
        return Earlier(stored.model, unpack_training(stored.training, stored.model), trust)
    except MalformedError as error:
        raise MalformedError(f"{path}: cannot be updated: {error}; compile it again") from None


def update(
    earlier: Earlier,
    batches: Iterable[Batch | Runs],
    *,
    attacks: Callable[[Sequence[Feature]], Iterable[Batch]] | None = None,
    wanted: float | None = None,
    episode_frames: int | None = None,
    progress: Say = lambda _message: None,
    workers: Workers | None = None,
    widens_accepted: bool = False,
    sensitive: tuple[str, ...] = (),
    hosts: Hosts | None = None,
) -> ModelFile:
    model = earlier.model
    settings = PRESETS[model.preset]._replace(window=model.window, episode_frames=episode_frames)
    settings = settings._replace(widens_accepted=widens_accepted, sensitive=sensitive)
    wanted = model.budget.wanted if wanted is None else wanted
    given = progress, attacks, None, workers, earlier, hosts
    return train(batches, model.features, model.reading, settings, wanted, *given)
