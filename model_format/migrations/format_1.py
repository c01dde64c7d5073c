"""Format 1 to format 2. It kept each context's detectors together, with their thresholds inside."""

from typing import Any, NamedTuple

import numpy as np

from anrad.model_format import section
from anrad.model_format.arrays import F32, F64, I16, I64, U16
from anrad.model_format.checks import require
from anrad.model_format.detectors import confabulation, envelope, gauge, lineage, rsrng
from anrad.model_format.model import (
    EMPTY,
    FIRST_VALUE,
    NEVER,
    SCORE_ONE,
    Budget,
    Context,
    Feature,
    Model,
    Reading,
    Threshold,
)
from anrad.model_format.system_calls import READING_CALLS, RECEIVING_CALLS, SENSITIVE_CALLS
from anrad.model_format.training import History, Training, inflate_training, pack_training


class _Bucket(NamedTuple):
    leak: int
    capacity: int


class _Place(NamedTuple):
    capacity: int
    forbidden: tuple[int, ...]


class _Guard(NamedTuple):
    inputs: tuple[int, ...]
    reach: int
    places: tuple[_Place, ...]  # anywhere; then `reach` for each of `inputs`
    out_of_place: int


class _Decision(NamedTuple):
    buckets: tuple[_Bucket, ...]
    gate: int | None
    typical: int
    guard: _Guard | None


class _Alarm(NamedTuple):
    judge: rsrng.Judge
    unsettled: float
    settled: float


class _Mixing(NamedTuple):
    kinds: rsrng.Judge
    shares: _Alarm
    attacks: _Alarm | None
    attack_weight: float
    calls: I64


class _Gauges(NamedTuple):
    features: U16
    parents: U16
    centres: F64
    factors: F64
    slopes: F32
    caps: F32
    empties: F32
    level_factors: F32
    change_factors: F32
    limits: F32
    is_ordered: bool
    weight: float
    network_weight: float
    capacity: float


class _Network(NamedTuple):
    context: str
    frames: int
    edges: tuple[F64, ...]
    lexicons: tuple[confabulation.Lexicon, ...]
    decision: _Decision
    mixing: _Mixing | None
    gauges: _Gauges | None


class _Envelope(NamedTuple):
    rule: envelope.Rule
    cells: envelope.Cells
    zooms: I16
    leak: float
    capacity: float


class _Envelopes(NamedTuple):
    features: tuple[Feature, ...]
    envelopes: tuple[_Envelope, ...]
    weight: int | None


class _Model(NamedTuple):
    reading: Reading
    features: tuple[Feature, ...]
    window: int
    networks: tuple[_Network, ...]
    preset: str
    budget: Budget
    lineage: lineage.Section | None
    atlas: _Envelopes | None


class _NetworkTraining(NamedTuple):
    knowledge: tuple[confabulation.Knowledge, ...]
    episodes: float
    idle: float
    mixes: tuple[rsrng.KeptMixes, ...]


class _Training(NamedTuple):
    p0: float
    band_gap: float
    networks: tuple[_NetworkTraining, ...]
    cell_idles: tuple[F32, ...]
    held_out_alerts: int
    exposure: float
    updates: int
    refined_until: float


def migrate_model(scoring: bytes, training: bytes) -> tuple[Model, bytes]:
    old = section.unpack(_Model, scoring)
    require(bool(old.networks and old.features), "the model is empty")
    sections = _sections(old)
    levels = [_levels(old, network) for network in old.networks]
    thresholds = tuple(
        Threshold(*key, np.clip([row.get(key, NEVER) for row in levels], 1e-6, NEVER))
        for key in dict.fromkeys(key for row in levels for key in row)
    )
    contexts = tuple(Context(network.context, network.frames) for network in old.networks)
    model = Model(*old[:3], contexts, old.preset, old.budget, sections, thresholds)
    return model, training and _training(training, sections)


def _gauges(old: _Gauges) -> gauge.Gauges:
    require(len(old.limits) == len(old.level_factors), "each gauge needs its figures")
    with np.errstate(all="ignore"):  # validation refuses what is not finite
        spreads = np.reciprocal(old.level_factors)
        charts = gauge.Charts.plain(old.limits * spreads, 0.2 if old.is_ordered else 1.0, spreads)
    return gauge.Gauges._make([*old[:9], *old[10:13], charts, gauge.Jumps.none(len(spreads))])


def _sections(old: _Model) -> dict[str, Any]:
    networks = tuple(
        confabulation.Network(
            network.edges,
            network.lexicons,
            network.decision.typical,
            network.mixing.calls if network.mixing else np.zeros(0, np.int64),
        )
        for network in old.networks
    )
    is_gated = old.networks[0].decision.gate is not None
    sections: dict[str, Any] = {confabulation.NAME: confabulation.Section(networks, is_gated)}
    if mixings := [network.mixing for network in old.networks if network.mixing]:
        sections[rsrng.NAME] = rsrng.Section(
            tuple(
                rsrng.Mixing(kinds, shares.judge, attacks.judge if attacks else None, weight, calls)
                for kinds, shares, attacks, weight, calls in mixings
            )
        )
    if gauges := [network.gauges for network in old.networks if network.gauges]:
        sections[gauge.NAME] = gauge.Section(tuple(map(_gauges, gauges)))
    if old.atlas:
        envelopes = tuple(envelope.Envelope(*fields[:-1]) for fields in old.atlas.envelopes)
        sections[envelope.NAME] = envelope.Section(old.atlas.features, envelopes, old.atlas.weight)
    if old.lineage:
        sections[lineage.NAME] = old.lineage
    return sections


def _levels(old: _Model, network: _Network) -> dict[tuple[str, str], float]:
    """Give one context's thresholds, by detector and signal."""
    levels = {
        (confabulation.NAME, signal): level
        for signal, level in _network_levels(network.decision, old.features[0]).items()
    }
    if mixing := network.mixing:
        alarms = filter(None, (mixing.shares, mixing.attacks))
        figures = (level for alarm in alarms for level in alarm[1:])
        levels |= {(rsrng.NAME, s): level for s, level in zip(rsrng.SIGNALS, figures, strict=False)}
    if network.gauges:
        levels[gauge.NAME, gauge.SIGNALS[0]] = network.gauges.capacity
    for rule, *_, capacity in old.atlas.envelopes if old.atlas else ():
        levels[envelope.NAME, rule.name] = capacity
    if old.lineage:
        levels[lineage.NAME, lineage.SIGNALS[0]] = 0.5
    return levels


def _network_levels(decision: _Decision, calls: Feature) -> dict[str, float]:
    if decision.gate is not None:
        return {confabulation.GATE: decision.gate / SCORE_ONE}
    rooms = [max(SCORE_ONE - bucket.leak, 1) for bucket in decision.buckets]
    stretches = zip(confabulation.STRETCHES, decision.buckets, rooms, strict=False)
    levels = {signal: bucket.capacity / room for signal, bucket, room in stretches}
    if not (guard := decision.guard) or not (rooms and guard.places):
        return levels
    names = dict(enumerate(calls.vocabulary, FIRST_VALUE)) | {EMPTY: confabulation.SINGLE_CALLS[0]}
    kinds, sensitive = (RECEIVING_CALLS, READING_CALLS), set(SENSITIVE_CALLS)
    # Each distance from each input call had a place. The laxest of them now serves them all.
    for symbol, place in zip(
        guard.inputs, guard.places[guard.reach :: guard.reach or 1], strict=False
    ):
        signals = confabulation.AFTER_INPUT, confabulation.SINGLE_AFTER_INPUT
        for signal, single, kind in zip(*signals, kinds, strict=True):
            if names.get(symbol) in kind:
                is_strict = {names.get(symbol) for symbol in place.forbidden} >= sensitive
                level = guard.out_of_place / SCORE_ONE if is_strict else NEVER
                levels[single] = max(levels.get(single, 0), level)
                levels[signal] = max(levels.get(signal, 0), place.capacity / rooms[-1])
    forbidden = {names.get(symbol) for symbol in guard.places[0].forbidden}
    singles = (signal for signal in confabulation.SINGLE_CALLS if signal in forbidden)
    return levels | dict.fromkeys(singles, guard.out_of_place / SCORE_ONE)


def _training(packed: bytes, sections: dict[str, Any]) -> bytes:
    old = section.unpack(_Training, inflate_training(packed))
    knowledge = tuple(network.knowledge for network in old.networks)
    states = {
        confabulation.NAME: confabulation.State(old.p0, old.band_gap, knowledge),
        rsrng.NAME: rsrng.State(tuple(network.mixes for network in old.networks)),
        gauge.NAME: gauge.State(),
        envelope.NAME: envelope.State(old.cell_idles),
        lineage.NAME: lineage.State(),
    }
    histories = tuple(History(network.episodes, network.idle) for network in old.networks)
    return pack_training(Training(histories, {name: states[name] for name in sections}, *old[4:]))
