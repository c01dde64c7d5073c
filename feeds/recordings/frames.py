"""A batch as a part of a recording, which is also its most compact form, and back."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from anrad.feeds.calls.runs import expanded, run_fields
from anrad.feeds.recordings.format import Part, RecordedColumn
from anrad.model_format.arrays import I64, U16
from anrad.model_format.frames import CALL, Batch, Column, Labels, Sighting, Stream

_BYTES_AN_EFFECT = 160  # besides its texts
_LONGEST_RUN = 1 << 16


class Runs(NamedTuple):
    """A batch with no field spelled out for each frame but its columns."""

    heads: Batch  # the first frame of each run
    lengths: I64
    columns: Mapping[str, Column]


def heads_of(given: Batch | Runs) -> Batch:
    return given.heads if isinstance(given, Runs) else given


class Folded(NamedTuple):
    heads: Part
    lengths: I64
    calls: U16


def folded(part: Part) -> Folded:
    """Split a part's runs of calls so that each sighting and effect is on the head of one."""
    size, firsts = len(part.calls), part.length.cumsum() - part.length
    if not size:
        return Folded(part, part.length, part.calls)
    frames = [one.frame for one in part.sightings] + [one.frame for one in part.effects or ()]
    told = np.array(frames, np.int64).clip(max=size - 1)
    heads = np.unique(np.concatenate([firsts, told, np.arange(0, size, _LONGEST_RUN)]))
    run, places = firsts.searchsorted(heads, "right") - 1, iter(heads.searchsorted(told).tolist())
    short = part._replace(
        sightings=tuple(one._replace(frame=next(places)) for one in part.sightings),
        effects=part.effects and tuple(one._replace(frame=next(places)) for one in part.effects),
        calls=part.calls[heads],
        length=np.ones(len(heads), np.int64),
        stream=part.stream[run],
        context=part.context[run],
        owner=part.owner[run],
        first_row=part.first_row[run] + heads - firsts[run],
        time=part.time[run],
        gap=part.gap[run] * (heads == firsts[run]),
    )
    return Folded(short, np.diff(heads, append=size), part.calls)


def part_of(batch: Batch) -> Part:
    """Streams keep the batch's numbers, and none is opened."""
    length, stream, context, owner, first_row, time, gap = run_fields(batch)
    calls, columns = Labels(np.zeros(0, np.int32), ()), batch.columns
    only = columns.get(CALL) if len(columns) == 1 else None
    if isinstance(only, Labels) and only.codes.min(initial=0) >= 0:
        calls, columns = only.used(), {}
    stream, context, owner, gap = (
        field.astype(np.int64) for field in (stream, context, owner, gap)
    )
    return Part(
        (),
        tuple(batch.sightings),
        tuple(batch.ended),
        tuple(calls.names),
        tuple(batch.context.names),
        calls.codes.astype(np.uint16),
        length,
        stream,
        context,
        owner,
        first_row,
        time,
        gap,
        tuple(_recorded(*item) for item in columns.items()),
        None if batch.effects is None else tuple(batch.effects),
    )


def _recorded(name: str, column: Column) -> RecordedColumn:
    if not isinstance(column, Labels):
        return RecordedColumn(name, True, (), column)
    codes, names = column.used()
    return RecordedColumn(name, False, tuple(names), codes.astype(np.float64))


def part_bytes(part: Part) -> int:
    arrays = [*part, *(column.values for column in part.columns)]
    texts = sum(_BYTES_AN_EFFECT + len(e.object) + len(e.source) for e in part.effects or ())
    return texts + sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))


def batch_of(
    part: Part,
    slots: Sequence[int] | I64,
    sightings: Sequence[Sighting],
    streams: Sequence[Stream],
    ended: Sequence[int],
) -> Batch:
    """`slots` stand for the part's own numbers, run by run."""
    columns: dict[str, Column] = {
        name: values if is_numeric else Labels(values.astype(np.int32), names)
        for name, is_numeric, names, values in part.columns
    }
    columns = columns or {CALL: Labels(part.calls.astype(np.int32), part.names)}
    fields = part.length, slots, part.context, part.owner, part.first_row, part.time, part.gap
    batch = expanded(fields, columns, part.contexts, sightings, streams, ended)
    return batch._replace(effects=part.effects)
