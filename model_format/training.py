"""The training section: what an update needs in place of the old data. Scoring never loads it."""

import math
import zlib
from typing import NamedTuple

import numpy as np

from anrad.model_format import section
from anrad.model_format.arrays import F32, F64, I64, U8, U16, U64, Array
from anrad.model_format.checks import all_within, require, rises, within
from anrad.model_format.mixing import MAX_MIX_CALLS, MIX_WIDTH
from anrad.model_format.model import Lexicon, Model, symbol_counts

MAX_UNPACKED_BYTES = 4 << 30
_LARGEST = 1e15


class Facts(NamedTuple):
    """Excitations before they are rounded, with how well each is attested."""

    means: F32  # over the episodes that had it
    episodes: F32
    idle: F32  # the age of the episodes since it was last seen


class Knowledge(NamedTuple):
    """All that is known of one lexicon."""

    keys: U64
    priors: Facts
    pairs: I64  # row * len(keys) + symbol, rising
    links: Facts


class KeptMixes(NamedTuple):
    """A sample of mixes."""

    width: int
    counts: U16  # mixes x width
    blocks: I64
    weights: F64
    is_settled: U8
    episodes: F32
    idle: F32


class NetworkTraining(NamedTuple):
    knowledge: tuple[Knowledge, ...]
    episodes: float
    idle: float = 0.0  # since the context was last seen
    mixes: tuple[KeptMixes, ...] = ()  # whole, recent and attacks, or none


class Training(NamedTuple):
    p0: float
    band_gap: float
    networks: tuple[NetworkTraining, ...]
    cell_idles: tuple[F32, ...]  # for each envelope
    held_out_alerts: int
    exposure: float  # in the budget's unit
    updates: int
    refined_until: float  # the time up to which an agent's recent frames have been learned


def pack_training(training: Training) -> bytes:
    return zlib.compress(section.pack(training), level=1)


def unpack_training(packed: bytes, model: Model) -> Training:
    unpacked = section.inflate(packed, MAX_UNPACKED_BYTES, "the training section")
    training = section.unpack(Training, unpacked)
    _fits(1e-30 < training.p0 < 0.9 and 0 <= training.band_gap < 1e6 and training.exposure > 1e-30)
    _fits(len(training.networks) == len(model.networks) and training.held_out_alerts >= 0)
    envelopes = model.atlas.envelopes if model.atlas else ()
    _fits(list(map(len, training.cell_idles)) == [len(own.cells.keys) for own in envelopes])
    _fits(all(map(_in_range, training.cell_idles)) and training.updates >= 0)
    strongest = 1.0001 * (training.band_gap - math.log(training.p0))
    for network, own in zip(model.networks, training.networks, strict=True):
        _fits(len(own.knowledge) == len(network.lexicons) and own.episodes >= 1)
        _fits(len(own.mixes) == (3 if network.mixing else 0))
        counts = symbol_counts(model.features, network.edges)
        for lexicon, knowledge in zip(network.lexicons, own.knowledge, strict=True):
            _check_knowledge(knowledge, lexicon, counts, strongest)
        for index, kept in enumerate(own.mixes):
            _check_mixes(kept, min(counts[0], MIX_WIDTH))
            _fits(len(kept.counts) > 0 or index == 2)
        _fits(0 <= own.idle < _LARGEST and own.episodes < _LARGEST and network.frames > 0)
    return training


def _check_mixes(kept: KeptMixes, symbols: int) -> None:
    within("the width of the training section's mixes", kept.width, 1, symbols)
    _fits({len(column) * kept.width for column in kept[2:]} == {len(kept.counts)})
    calls = kept.counts.reshape(-1, kept.width).sum(axis=1)
    _fits(bool(((calls > 0) & (calls <= MAX_MIX_CALLS)).all()))
    _fits(_in_range(kept.idle) and _in_range(kept.weights, 1e-30) and _in_range(kept.episodes, 1))


def _in_range(values: Array, least: float = 0, most: float = _LARGEST) -> bool:
    return bool(((values >= least) & (values <= most)).all())


def _check_knowledge(
    knowledge: Knowledge, lexicon: Lexicon, counts: list[int], strongest: float
) -> None:
    keys, priors, pairs, links = knowledge
    _fits(np.array_equal(keys, lexicon.keys) and rises(pairs))
    rows = sum(counts[support.feature] for support in lexicon.supports)
    all_within("a link of the training section", pairs, rows * len(keys) - 1)
    for size, facts in (len(keys), priors), (len(pairs), links):
        _fits(all(len(own) == size for own in facts) and _in_range(facts.means, 0, strongest))
        _fits(_in_range(facts.episodes, 1) and _in_range(facts.idle))


def _fits(holds: bool) -> None:
    require(holds, "the training section does not fit the model")
