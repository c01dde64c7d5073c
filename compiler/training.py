"""The compiler's passes, from batches to a model. A first compile is an update of nothing."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from typing import NamedTuple

from anrad.compiler.atlas import AtlasLearner
from anrad.compiler.calibration import alerts_allowed, upper_bound
from anrad.compiler.episode import FORGOTTEN_AGE, Episode, Trust, age_of
from anrad.compiler.guard import with_powerful_calls
from anrad.compiler.launches import merged_lineage
from anrad.compiler.mixing import MixLearner
from anrad.compiler.network_training import Lesson, NetworkLearner, Say
from anrad.compiler.past import Learned, restated
from anrad.compiler.settings import Settings
from anrad.compiler.spool import Shelf, Spool
from anrad.feeds.workers import Workers
from anrad.model_format.arrays import F32
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch, is_calls
from anrad.model_format.model import MAX_NETWORKS, Atlas, Budget, Feature, Model, ModelFile, Reading
from anrad.model_format.training import KeptMixes, Training, pack_training

_SECONDS_A_DAY = 86_400
_FEWEST_FRAMES_BESIDE_ENVELOPES = 10_000  # a network learns a small route badly


class Earlier(NamedTuple):
    """The model that is being updated."""

    model: Model
    training: Training
    trust: Trust


def train(
    batches: Iterable[Batch],
    features: Sequence[Feature],
    reading: Reading,
    settings: Settings,
    wanted: float,
    progress: Say = lambda _message: None,
    attacks: Callable[[Sequence[Feature]], Iterable[Batch]] | None = None,
    atlas: Atlas | None = None,
    workers: Workers | None = None,
    earlier: Earlier | None = None,
) -> ModelFile:
    """Learn a model that raises about `wanted` false alerts a day, or in a million frames.

    `attacks` reads examples of attacks, given the features of the normal input. `atlas` holds the
    envelopes to learn.
    """
    if attacks and not is_calls(features):
        raise AnradError("only system calls can be learned with attacks; this input is a table")
    if not 0 < wanted <= 1e6:
        raise AnradError("the false-alarm budget must be above 0 and at most a million")
    with ExitStack() as stack:
        spool = stack.enter_context(closing(Spool(features, is_settled=bool(earlier))))
        envelopes = atlas and stack.enter_context(closing(AtlasLearner(atlas)))
        for batch in batches:
            spool.add(batch)
            if envelopes:
                envelopes.add(batch)
            progress(f"reading: {spool.frames:,} frames")
        spool.finish(attacks(spool.features) if attacks else ())
        clocked = earlier.model.budget.clocked if earlier else spool.seconds is not None
        shell = Model(
            reading,
            with_powerful_calls(spool.features),
            settings.window,
            (),
            settings.name,
            Budget(clocked, wanted, wanted),
        )
        workers = workers or stack.enter_context(closing(Workers()))
        settings = settings._replace(has_gauges=settings.has_gauges and not atlas)
        lesson = Lesson(shell, settings, workers, progress, None, Episode())
        return _Compile(spool, lesson, earlier).finished(envelopes)


class _Compile:
    def __init__(self, spool: Spool, lesson: Lesson, earlier: Earlier | None) -> None:
        self._spool, self._lesson, self._earlier = spool, lesson, earlier
        days = (spool.seconds or 0) / _SECONDS_A_DAY
        self._exposure = days if lesson.shell.budget.clocked else spool.frames / 1e6
        self._budget = lesson.shell.budget.wanted * self._exposure
        pasts = (
            zip(earlier.model.networks, earlier.training.networks, strict=True) if earlier else ()
        )
        self._pasts = {own[0].context: Learned(*own) for own in pasts}
        self._general = next(iter(self._pasts.values()), None)
        self._episode = self._episode_of(spool.general, self._general)

    def finished(self, envelopes: AtlasLearner | None) -> ModelFile:
        earlier, shell = self._earlier, self._lesson.shell
        cell_idles: tuple[F32, ...] = earlier.training.cell_idles if earlier else ()
        alerts = 0
        if envelopes:
            self._lesson.progress("learning envelopes")
            allowed = alerts_allowed(self._budget) // 2
            atlas, cell_idles, alerts = envelopes.learn(allowed, cell_idles, self._episode)
            self._budget -= alerts
            shell = shell._replace(atlas=atlas)
            self._lesson = self._lesson._replace(shell=shell)
        plan = self._plan()
        results = [self._learn(*own, number, len(plan)) for number, own in enumerate(plan, 1)]
        # The general network saw the same frames again; its alerts stand in for theirs, not beside.
        alerts += max(results[0][1], sum(raised for _, raised in results[1:]))
        kept = [results[0][0], *(r for r, _ in results[1:] if r.training.idle <= FORGOTTEN_AGE)]
        networks, trainings = zip(*kept, strict=True)
        scale = self._lesson.settings.p0, self._lesson.settings.band_gap
        training = Training(*scale, trainings, cell_idles, alerts, self._exposure, 0, 0.0)
        lineage = self._spool.lineage
        if earlier:
            training = self._added_up(earlier.training, training)
            gone = self._pasts.keys() - {"", *(own.context for own in networks)}
            new = None if self._episode.is_unattended else lineage
            lineage = merged_lineage(earlier.model.lineage, new, gone)
        vouched = upper_bound(training.held_out_alerts) / training.exposure
        budget = shell.budget._replace(vouched=vouched)
        model = shell._replace(networks=networks, budget=budget, lineage=lineage)
        return ModelFile(model, pack_training(training))

    def _added_up(self, old: Training, new: Training) -> Training:
        """Data that was picked by its alerts, or by their absence, vouches for nothing."""
        vouches = self._episode.trust is Trust.CHOSEN
        return new._replace(
            held_out_alerts=old.held_out_alerts + vouches * new.held_out_alerts,
            exposure=old.exposure + vouches * new.exposure,
            updates=old.updates + 1,
            refined_until=old.refined_until,
        )

    def _plan(self) -> list[tuple[Shelf, Learned | None]]:
        """List the networks to make, the general one first, each with its frames and its past."""
        spool, general = self._spool, self._general
        fewest = _FEWEST_FRAMES_BESIDE_ENVELOPES if self._lesson.shell.atlas else 1
        new = {name: shelf.frames for name, shelf in spool.named.items() if shelf.frames}
        only = general.network.context if general else next(iter(new), "")
        is_alone = len(self._pasts) <= 1
        if is_alone and (new.get(only, 0) == spool.frames or self._episode.is_unattended):
            return [(spool.general.called(only), general)]
        names = {name for name, frames in new.items() if frames >= fewest}
        names = (set() if self._episode.is_unattended else names) | self._pasts.keys() - {""}
        if len(names) >= MAX_NETWORKS:
            raise AnradError(f"the model would have more than {MAX_NETWORKS - 1} contexts")
        own = [(spool.shelf(name), self._pasts.get(name)) for name in sorted(names)]
        return [(spool.general, general), *own]

    def _episode_of(self, shelf: Shelf, past: Learned | None) -> Episode:
        if not (past and self._earlier):
            return Episode()
        episodes = past.training.episodes
        size = shelf.frames * episodes / max(past.network.frames, 1)
        return Episode.after(self._earlier.trust, episodes, size, age_of(self._spool.seconds))

    def _learn(
        self, shelf: Shelf, past: Learned | None, number: int, of: int
    ) -> tuple[Learned, int]:
        """Give one context's network, and its held-out alerts. Mixes may use half of its budget."""
        spool, (shell, settings, _, progress, _, _) = self._spool, self._lesson
        if past and self._earlier:
            past = restated(past, self._earlier.model, shell, settings)
        lesson = self._lesson._replace(
            progress=lambda message: progress(f"{message}: network {number} of {of}"),
            past=past,
            episode=self._episode_of(shelf, past),
        )
        # The contexts share one budget, each by its share of the frames.
        allowed = alerts_allowed(self._budget * shelf.frames / max(spool.frames, 1))
        mixes: tuple[KeptMixes, ...] = ()
        mixing, used = None, 0
        if spool.has_mixes:
            lesson.progress("learning mixes of calls")
            mixing, mixes, used = MixLearner(
                *spool.mixes(None if number == 1 else shelf.context), lesson
            ).learn(allowed // 2)
        if past and not shelf.frames:
            idle = past.training.idle + self._episode.age
            (network, training), alerts = (
                past._replace(training=past.training._replace(idle=idle)),
                0,
            )
        else:
            (network, training), alerts = NetworkLearner(shelf, lesson).learn(allowed - used)
        network = network._replace(context=shelf.context, mixing=mixing)
        return Learned(network, training._replace(mixes=mixes)), alerts + used
