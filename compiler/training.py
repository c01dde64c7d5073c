"""The compiler's passes, from batches to a model."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing
from itertools import groupby

from anrad.compiler.atlas import AtlasLearner
from anrad.compiler.calibration import CLEARANCE, alerts_allowed, calibrate, upper_bound
from anrad.compiler.counting import Counts
from anrad.compiler.gauges import learn_gauges
from anrad.compiler.guard import add_guard, with_powerful_calls
from anrad.compiler.held_out import HeldOut
from anrad.compiler.mixing import learn_mixing
from anrad.compiler.references import with_references
from anrad.compiler.sample import Sample, learn_edges
from anrad.compiler.settings import Settings
from anrad.compiler.spool import Shelf, Spool
from anrad.compiler.structure import learn_structure
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch, is_calls
from anrad.model_format.model import (
    Atlas,
    Bucket,
    Budget,
    Decision,
    Feature,
    Model,
    ModelFile,
    Network,
    Reading,
)
from anrad.model_format.training import NetworkTraining, Training, pack_training
from anrad.runtime_c.recall import Recall
from anrad.runtime_c.windows import Windower

_SECONDS_A_DAY = 86_400
# Envelopes catch the known kinds of fault, and the network is there for the rest. It learns a
# small route badly, so the general network scores those.
_CLEARANCE_BESIDE_ENVELOPES = 3.0
_FEWEST_FRAMES_BESIDE_ENVELOPES = 10_000
_UNCALIBRATED = Decision((Bucket(0, 0),), None, 0, 1)

Say = Callable[[str], None]


def train(
    batches: Iterable[Batch],
    features: Sequence[Feature],
    reading: Reading,
    settings: Settings,
    wanted: float,
    progress: Say = lambda _message: None,
    attacks: Callable[[Sequence[Feature]], Iterable[Batch]] | None = None,
    atlas: Atlas | None = None,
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
        spool = stack.enter_context(closing(Spool(features)))
        envelopes = atlas and stack.enter_context(closing(AtlasLearner(atlas)))
        for batch in batches:
            spool.add(batch)
            if envelopes:
                envelopes.add(batch)
            progress(f"reading: {spool.frames:,} frames")
        spool.finish(attacks(spool.features) if attacks else ())
        shelves, seconds = spool.shelves, spool.seconds
        budget = Budget(seconds is not None, wanted, wanted)
        shell = Model(
            reading,
            with_powerful_calls(spool.features),
            settings.window,
            (),
            settings.name,
            budget,
            spool.lineage,
        )
        exposure = seconds / _SECONDS_A_DAY if seconds else spool.frames / 1e6
        learned, used = [], 0
        if envelopes:
            progress("learning envelopes")
            atlas, used = envelopes.learn(alerts_allowed(wanted * exposure) // 2)
            shell, settings = shell._replace(atlas=atlas), settings._replace(has_gauges=False)
            shelves[1:] = [s for s in shelves[1:] if s.frames >= _FEWEST_FRAMES_BESIDE_ENVELOPES]
        for number, shelf in enumerate(shelves, 1):
            name = f"network {number} of {len(shelves)}"
            # The contexts share one budget, each by its share of the frames.
            allowed = alerts_allowed((wanted * exposure - used) * shelf.frames / spool.frames)
            say = _prefixed(progress, name)
            learned.append(_train_context(spool, shelf, shell, settings, allowed, say))
    networks, trainings = zip(*learned, strict=True)
    # The general network saw the same frames again; its alerts stand in for theirs, not beside.
    alerts = [training.calibration.alerts for training in trainings]
    vouched = upper_bound(max(alerts[0], sum(alerts[1:])) + used) / exposure
    model = shell._replace(networks=networks, budget=budget._replace(vouched=vouched))
    return ModelFile(model, pack_training(Training(settings.p0, settings.band_gap, trainings)))


def _prefixed(progress: Say, name: str) -> Say:
    return lambda message: progress(f"{message}: {name}")


def _train_context(
    spool: Spool, shelf: Shelf, shell: Model, settings: Settings, allowed: int, progress: Say
) -> tuple[Network, NetworkTraining]:
    """Mixes may use half of the `allowed` held-out alerts, and the network the rest."""
    if not spool.has_mixes:
        return _train_network(shelf, shell, settings, allowed, progress)
    progress("learning mixes of calls")
    names = shell.features[0].vocabulary
    mixing, used = learn_mixing(*spool.mixes(shelf), names, settings.mixes, allowed // 2)
    network, training = _train_network(shelf, shell, settings, allowed - used, progress)
    calibration = training.calibration._replace(alerts=training.calibration.alerts + used)
    return network._replace(mixing=mixing), training._replace(calibration=calibration)


def _train_network(
    shelf: Shelf, shell: Model, settings: Settings, allowed: int, progress: Say
) -> tuple[Network, NetworkTraining]:
    progress("structuring")
    edges = learn_edges(shelf, shell.features, settings)
    sample = Sample(shelf, shell.features, edges, settings.window)
    nodes = learn_structure(sample, settings)
    gauges, used = None, 0
    numeric = [index for index, feature in enumerate(shell.features) if feature.numeric]
    if settings.has_gauges and numeric:
        is_ordered = any(map(sample.persists, numeric))
        gauges, used = learn_gauges(shelf, shell.features, is_ordered, allowed // 2)
    progress("counting")
    counts = Counts(shelf, shell.features, edges, nodes, settings)
    tallies = counts.tallies()
    network = Network(shelf.context, shelf.frames, edges, counts.lexicons(tallies), _UNCALIBRATED)
    progress("calibrating")
    with closing(HeldOut()) as held_out:
        _score_held_out(shelf, shell, network, counts, held_out)
        span = max(len({part.lag for part in node.parts}) for node in nodes)
        clearance = _CLEARANCE_BESIDE_ENVELOPES if shell.atlas else CLEARANCE
        decision, calibration = calibrate(
            held_out, allowed - used, settings.paper_bucket, span, clearance
        )
        if is_calls(shell.features) and not settings.paper_bucket:
            decision = add_guard(decision, held_out, shell.features[0])
    network = with_references(network, shell)._replace(decision=decision, gauges=gauges)
    calibration = calibration._replace(alerts=calibration.alerts + used)
    return network, NetworkTraining(tuple(tallies), calibration)


def _score_held_out(
    shelf: Shelf, shell: Model, network: Network, counts: Counts, held_out: HeldOut
) -> None:
    """Score each block of time with a network counted from the other blocks."""
    windower = Windower(shell.features, shell.window, [network.edges])
    for block, chunks in groupby(shelf.chunks(counts.starts), lambda c: counts.block_of(c[0])):
        others = network._replace(lexicons=counts.lexicons(counts.tallies(without=block)))
        recall = Recall(shell._replace(networks=(others,)))
        for _, frames in chunks:
            unfamiliar = frames._replace(values=counts.outside_others(block, frames.values))
            windows = windower.lay(unfamiliar)
            scores = recall.score(windows, frames.network)
            held_out.add(frames, scores, windows.tape[windows.positions])
