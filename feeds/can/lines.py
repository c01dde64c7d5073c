"""Logs that have one CAN frame on a line, read a block of columns at a time."""

__lazy_modules__ = ["pyarrow.compute"]  # slow to import, and BLF does not need it

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.can.framer import EXTENDED, SCHEMA
from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import Block, Source
from anrad.feeds.tables.cells import bools, floats
from anrad.model_format.arrays import F64, I64, U64, Array, Bool
from anrad.model_format.model import CAN

BAD = -1  # in place of an id or a byte
_LONGEST = 64  # bytes of a CAN FD frame
_FRAMES_TO_DOUBT_A_HEADER = 20
_BYTES = {
    16: re.compile(r"[0-9A-Fa-f]{1,2}"),
    10: re.compile(r"[01]?[0-9]{1,2}|2[0-4][0-9]|25[0-5]"),
}


class Form(NamedTuple):
    """How a log spells its frames.

    Each pattern has the groups `time`, `id` and `data`, and may have a `minute` that its time
    counts from. With a `length`, or the `dlc` of a classic frame, the data are words. With neither,
    they are one run of hex digits. RE2 is fastest with up to four groups, and where no byte leaves
    it a choice.
    """

    name: str
    patterns: Sequence[str]
    id_of: Callable[[str], int]
    harmless: str = r"^\s*(#|$)"
    header: Sequence[str] = ()  # lines that are harmless wherever they are repeated
    base: int = 16
    ticks: float = 1  # of its clock in a second
    origin: float = 0
    step: str = ""  # where each line's time counts from the last line's, the pattern of that `time`


class Frames(NamedTuple):
    places: I64  # among the block's lines
    time: F64
    id: I64
    length: I64
    data: U64


class Found(NamedTuple):
    frames: Frames
    bad_lines: I64
    seconds: float  # that the block's steps add up to


def frame_id(number: int, is_extended: bool) -> int:
    """Some loggers leave out the mark of an extended id where its size shows it."""
    return BAD if number >> 29 else number | EXTENDED * (is_extended or number > 0x7FF)


def read_lines(source: Source, job: Job, form: Form, blocks: Iterable[Block]) -> Iterator[RowGroup]:
    origin = form.origin
    for block, found in source.parsed(partial(frames_in, form), blocks):
        if len(bad := found.bad_lines):
            job.pass_over(source, f"line {bad[0]}: not a frame of {form.name}", len(bad))
        places, time, *rest = found.frames
        table = pa.table([origin + time, *rest], SCHEMA.names).cast(SCHEMA)
        yield row_group_of(source, CAN, table, places + block.lines_before + 1)
        origin += found.seconds


def frames_in(form: Form, block: Block) -> Found:
    lines = pc.split_pattern(pa.array([block.text.decode(errors="replace")]), "\n").values
    left, broken = np.arange(len(lines)), []
    pieces: list[list[Array]] = []
    for pattern in form.patterns:
        parts = pc.extract_regex(lines.take(left), pattern)
        fits = bools(parts.is_valid(), False)
        if fits.any() or not pieces:
            frames, is_good = _frames(form, left[fits], parts.filter(fits))
            pieces.append([column[is_good] for column in frames])
            broken.append(frames.places[~is_good])
            left = left[~fits]
    others = lines.take(left)
    is_header = bools(pc.is_in(others, pa.array(form.header, pa.string())), False)
    broken.append(left[~is_header & ~bools(pc.match_substring_regex(others, form.harmless), False)])
    columns = list(map(np.concatenate, zip(*pieces, strict=True)))
    order = columns[0].argsort(kind="stable")
    frames, seconds = Frames._make(column[order] for column in columns), 0.0
    if form.step:
        # Lines that are not frames take their time too.
        steps = pc.struct_field(pc.extract_regex(lines, form.step), "time")
        clock = np.nan_to_num(floats(steps)).cumsum().round(9)
        frames, seconds = frames._replace(time=clock[frames.places]), clock[-1]
    return Found(frames, np.sort(np.concatenate(broken)) + block.lines_before + 1, seconds)


def _frames(form: Form, places: I64, parts: Any) -> tuple[Frames, Bool]:
    groups = dict(zip((field.name for field in parts.type), parts.flatten(), strict=True))
    time = floats(groups["time"]) / form.ticks
    if "minute" in groups:
        time = time + _parsed(groups["minute"], _seconds_of, float)
    ids = _parsed(groups["id"], form.id_of, int)
    if "dlc" in groups:
        length = _parsed(groups["dlc"], partial(_byte_of, form.base), int).clip(max=8)
        data, is_whole = _words(groups["data"], length, form.base)
    elif "length" in groups:
        length = floats(groups["length"]).astype(np.int64)
        data, is_whole = _words(groups["data"], length, form.base)
    else:
        digits = floats(pc.binary_length(groups["data"])).astype(np.int64)
        length, is_whole, data = digits // 2, digits % 2 == 0, _run(groups["data"])
    is_good = is_whole & (ids != BAD) & (length != BAD) & (length <= _LONGEST) & ~np.isnan(time)
    return Frames(places, time, ids, length, data), is_good


def _parsed(text: Any, parse: Callable[[str], float], kind: type) -> Array:
    """Ids and bytes repeat, so each distinct word is parsed once."""
    coded = text.dictionary_encode()
    values: Array = np.array(list(map(parse, coded.dictionary.to_pylist())), kind)
    return np.asarray(values[coded.indices.to_numpy()])


def _run(text: Any) -> U64:
    first = pc.ascii_rpad(pc.utf8_slice_codeunits(text, 0, 16), 16, "0")
    whole = pc.binary_join(pa.ListArray.from_arrays([0, len(first)], first), "")[0].as_py()
    return np.frombuffer(bytes.fromhex(whole), ">u8").astype(np.uint64)


def _words(text: Any, length: I64, base: int) -> tuple[U64, Bool]:
    """Give the first eight bytes, and whether those are all there. Other words may follow."""
    words = pc.ascii_split_whitespace(text, max_splits=8)
    offsets = words.offsets.to_numpy()
    places = offsets[:-1, None] + np.arange(8)
    is_wanted = np.arange(8) < length[:, None]
    is_there = is_wanted & (places < offsets[1:, None])
    data = np.where(is_wanted, BAD, 0)
    data[is_there] = _parsed(words.values.take(places[is_there]), partial(_byte_of, base), int)
    return data.astype(np.uint8).view(">u8")[:, 0].astype(np.uint64), (data != BAD).all(axis=1)


def _byte_of(base: int, word: str) -> int:
    return int(word, base) if _BYTES[base].fullmatch(word) else BAD


def _seconds_of(minute: str) -> float:
    try:
        return datetime.fromisoformat(f"{minute}Z").timestamp()
    except ValueError:
        return math.nan


def are_steps(form: Form, head: bytes, are_said_to_be: bool = False) -> bool:
    """Times since the last frame, unlike a clock, neither keep rising nor get anywhere."""
    whole_lines = head[: head.rfind(b"\n") + 1]
    time = frames_in(form, Block("", whole_lines, 0)).frames.time[1:]  # both may start at 0
    if len(time) < (_FRAMES_TO_DOUBT_A_HEADER if are_said_to_be else 2):
        return are_said_to_be
    earlier, later = np.array_split(time, 2)
    overlaps = np.quantile(earlier, 0.9) >= np.quantile(later, 0.1)
    return bool((overlaps or are_said_to_be) and np.mean(np.diff(time) > 0) < 0.9)
