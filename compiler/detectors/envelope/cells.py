"""Counts what training meets in each cell of an envelope, in pieces that merge."""

from collections.abc import Mapping, Sequence

import numpy as np

from anrad.compiler.episode import FORGOTTEN_AGE, Episode
from anrad.compiler.store.sampling import strongest
from anrad.model_format.arrays import F32, I64, Array, firsts
from anrad.model_format.detectors.envelope import (
    COMPASS,
    NO_CELLS,
    NOVELTY,
    PRESENCE,
    RANGE,
    SECTORS,
    Cells,
    Envelope,
    Rule,
)
from anrad.runtime_c.detectors.envelope.lookup import Lookup, triggers

_LARGEST = 1e30  # so that single precision holds it
_MANY = 2.0**62
_ROOM = 1 << 16  # cells; or four times those of the largest episode

Records = Mapping[str, Array]  # columns of frames


def count_cells(envelope: Envelope, records: Records) -> Cells:
    """`records` have a `stream`, a `time` and `values`."""
    values = np.ascontiguousarray(records["values"])
    rule, keys = envelope.rule, Lookup(envelope._replace(cells=NO_CELLS)).keys(values)
    targets = values[:, rule.target] if rule.kind in (RANGE, COMPASS) else np.zeros(len(keys))
    is_known = (keys > 0) & (np.abs(targets) < _LARGEST)
    if not rule.is_alone:  # its other frames only repeat the value
        is_known &= triggers(rule, values)
    known = np.flatnonzero(is_known)
    order = known[keys[known].argsort()]
    keys, targets = keys[order], targets[order]
    is_first = firsts(keys)
    starts, numbers = np.flatnonzero(is_first), is_first.cumsum() - 1
    samples = counts = np.diff(starts, append=len(keys))
    if rule.sample_seconds and len(order):
        samples = _samples(rule, numbers, records["stream"][order], _spans(rule, records)[order])
    cells = NO_CELLS._replace(keys=keys[starts], counts=samples.astype(np.uint32))
    if rule.kind == COMPASS:
        sectors = np.floor(targets / (360 / SECTORS)).clip(-_MANY, _MANY).astype(np.int64)
        bits = np.uint32(1) << (sectors % SECTORS).astype(np.uint32)
        return cells._replace(sectors=np.bitwise_or.reduceat(bits, starts))
    if rule.kind == RANGE:
        targets = _sorted_within(numbers, targets.astype(np.float32))
        left_out = (rule.trim * counts).astype(np.int64)
        lows = np.where(rule.has_low, targets[starts + left_out], -np.inf)
        highs = np.where(rule.has_high, targets[starts + counts - 1 - left_out], np.inf)
        return cells._replace(lows=lows, highs=highs)
    return cells


def _sorted_within(numbers: I64, targets: F32) -> F32:
    """Sort the targets of each cell. One sort of integers takes a fraction of `lexsort`'s time."""

    def flipped(bits: Array) -> Array:
        """The bits of negative floats run the wrong way."""
        return np.asarray(bits ^ (bits >> 31 & 0x7FFFFFFF))

    packed = np.sort((numbers << 32) + flipped(targets.view(np.int32)))
    return flipped(packed.astype(np.int32)).view(np.float32)


def _spans(rule: Rule, records: Records) -> I64:
    """Number the spans of time. A frame with no time has one to itself."""
    spans = np.floor(records["time"] / rule.sample_seconds)
    is_first = firsts(spans)  # most frames share the span of the one before
    numbers = np.unique(spans[is_first], return_inverse=True, equal_nan=False)[1]
    return np.asarray(numbers[is_first.cumsum() - 1])


def _samples(rule: Rule, numbers: I64, streams: Array, spans: I64) -> I64:
    """Ten reports a second from one vehicle show no more of what is usual than one does."""
    # A group's samples say for how long it was watched, in however many streams.
    parts = numbers, streams * (rule.kind != NOVELTY), spans
    visits = np.sort(np.ravel_multi_index(parts, [int(part.max()) + 1 for part in parts]))
    return np.bincount(numbers[firsts(visits)])


def merge_cells(rule: Rule, pieces: Sequence[Cells]) -> Cells:
    """Plain ranges widen. Trimmed ones are averaged, or the most extreme piece would set them."""
    joined: list[Array] = list(map(np.concatenate, zip(NO_CELLS, *pieces, strict=True)))
    order = joined[0].argsort(kind="stable")
    keys, counts, lows, highs, sectors = (field[order] if len(field) else field for field in joined)
    starts = np.flatnonzero(firsts(keys))

    def reduced(function: np.ufunc, array: Array) -> Array:
        return function.reduceat(array, starts) if len(array) else array

    totals = reduced(np.add, counts.astype(np.float64))
    if rule.trim:
        lows, highs = (reduced(np.add, bounds * counts) / totals for bounds in (lows, highs))
    else:
        lows, highs = reduced(np.minimum, lows), reduced(np.maximum, highs)
    return Cells(
        keys[starts],
        totals.clip(max=2**32 - 1).astype(np.uint32),
        lows.astype(np.float32),
        highs.astype(np.float32),
        reduced(np.bitwise_or, sectors),
    )


def remember_cells(
    old: Envelope, idle: F32 | None, new: Cells, episode: Episode
) -> tuple[Cells, F32]:
    """Merge an episode's cells in, and drop those that have been unseen for longest."""
    rule = old.rule
    if episode.is_accepted:  # it has to count at once, however little of it there is
        rule = rule._replace(trim=0)
        if rule.kind == PRESENCE:
            new = new._replace(counts=new.counts.clip(rule.fewest_samples))
    cells = merge_cells(rule, [old.cells, new]) if len(old.cells.keys) else new
    ages = np.zeros(len(cells.keys), np.float32)
    if idle is not None:
        ages[cells.keys.searchsorted(old.cells.keys)] = idle + episode.age
        ages[cells.keys.searchsorted(new.keys)] = 0
    kept = strongest(max(_ROOM, len(old.cells.keys), 4 * len(new.keys)), -ages)
    kept = kept[ages[kept] <= FORGOTTEN_AGE]
    return Cells._make(cell[kept] if len(cell) else cell for cell in cells), ages[kept]
