"""A receiver's NMEA 0183 sentences. Fixes come from RMC or, if it sends none, from GGA.

Each `$` is tried as the start of a sentence, so anything may stand between two of them.
"""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup, row_group_of
from anrad.feeds.source import HEAD_BYTES, Block, Source
from anrad.feeds.tables.cells import bools, floats
from anrad.feeds.vehicles.columns import KNOT, schema
from anrad.feeds.vehicles.splitter import pass_over
from anrad.feeds.workers import parsed_ahead
from anrad.model_format.arrays import F64, I64, Array, Bool
from anrad.model_format.model import VEHICLES

_SCHEMA = schema("latitude", "longitude")
_FIXES_WITHOUT_RMC = 3
_WHOLE = r"^\$[ -)+-~]*(\*[[:xdigit:]]{2}|[\r\n])"
_CLOCK = r"([01]\d|2[0-3])[0-5]\d([0-5]\d|60)(\.\d*)?"
_PLACE = r"\d{0,2}[0-5]\d(\.\d*)?,[NS],\d{0,3}[0-5]\d(\.\d*)?,[EW]"
_NUMBER = r"(-?\d{1,9}(\.\d*)?|\.\d+)?"
_RMC = rf"^......,{_CLOCK},A,{_PLACE},{_NUMBER},{_NUMBER},\d{{6}},"
_GGA = rf"^......,{_CLOCK},{_PLACE},[1-59],"
_NO_FIX = r"^...(RMC,[^,]*,(V?,|A,,)|GGA,[^,]*,(,|([^,]*,){4}[0678]?,))"
# A line with a sentence, a comment, gpsd's JSON, or another record of Android's GnssLogger.
_KNOWN_LINE = (
    r'[$!][A-Z][A-Z0-9]{3}|^\s*(#|$)|\{ ?"class":'
    r"|^(Raw|Fix|Status|Nav|Agc|(Uncal)?(Accel|Gyro|Mag)|Pressure|OrientationDeg|GameRot\w+),"
)
_TEXT_AMONG_BINARY = r"^[ -~]{12,}\r?\n"  # a shorter run may be part of a binary message
_IS_CAPITAL = (np.arange(256) >= ord("A")) & (np.arange(256) <= ord("Z"))
_HEX = np.arange(256) % 16 + 9 * (np.arange(256) > ord("9"))  # the values of digits


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        receiver = Receiver(source, job)
        yield from receiver.fixes(source.blocks(), source.is_live)
        if not receiver.has_spoken:
            job.warn(f"{source.path}: has no RMC or GGA sentence, which positions are read from")


class _Sentences(NamedTuple):
    """Those of a block that positions are read from."""

    block: Block
    is_mixed: bool
    line_starts: I64
    starts: I64
    pieces: Any
    lines: I64
    is_rmc: Bool


class Receiver:
    def __init__(self, source: Source, job: Job) -> None:
        self._source, self._job = source, job
        self._has_rmc = False
        self._is_mixed = b"\0" in source.head
        self._ggas = 0
        self.has_spoken = False

    def fixes(self, blocks: Iterable[Block], one_by_one: bool) -> Iterator[RowGroup]:
        source = self._source
        for _, (fixes, lines, causes) in parsed_ahead(
            _parsed, map(self._chosen, blocks), one_by_one
        ):
            pass_over(self._job, source, "line", causes)
            table = pa.table([pa.repeat(source.stem, len(lines)), *fixes], schema=_SCHEMA)
            yield row_group_of(source, VEHICLES, table, lines)._replace(is_lenient=True)

    def _chosen(self, block: Block) -> _Sentences:
        self._is_mixed |= b"\0" in block.text or b"\xb5b" in block.text
        octets = np.frombuffer(block.text, np.uint8)
        line_starts = np.append(0, np.flatnonzero(octets[:-1] == ord("\n")) + 1)
        starts = np.flatnonzero(octets == ord("$"))
        pieces, lines = _cut(block.text, starts), line_starts.searchsorted(starts, "right") - 1
        # After a binary message's 0x0A, a `#` is only the next byte.
        is_said = (octets[line_starts[lines]] != ord("#")) | self._is_mixed
        talker, letter, *kind = (octets.take(starts + n, mode="clip") for n in range(1, 7))
        is_said &= _IS_CAPITAL[talker] & _IS_CAPITAL[letter]
        is_said &= talker != ord("P")  # which starts a maker's own sentence
        kinds = np.column_stack(kind).view("S4")[:, 0]
        is_rmc, is_gga = is_said & (kinds == b"RMC,"), is_said & (kinds == b"GGA,")
        self._has_rmc |= bool(is_rmc[starts < HEAD_BYTES].any())
        wanted = np.flatnonzero(is_rmc | self._stand_in(is_rmc, is_gga))
        self.has_spoken |= bool(len(wanted))
        chosen = starts[wanted], pieces.take(wanted), lines[wanted], is_rmc[wanted]
        return _Sentences(block, self._is_mixed, line_starts, *chosen)

    def _stand_in(self, is_rmc: Bool, is_gga: Bool) -> Bool:
        """Pick the GGA sentences that come before any RMC. A live feed's first may yet get one."""
        has_rmc, ggas = (
            np.logical_or.accumulate(is_rmc) | self._has_rmc,
            self._ggas + is_gga.cumsum(),
        )
        self._has_rmc |= bool(is_rmc.any())
        self._ggas += int(is_gga.sum())
        return np.asarray(is_gga & ~has_rmc & (ggas >= _FIXES_WITHOUT_RMC * self._source.is_live))


def _parsed(sentences: _Sentences) -> tuple[F64, I64, dict[str, I64]]:
    """Give the fixes, their lines, and the lines that are passed over."""
    block, is_mixed, line_starts, starts, pieces, lines, is_rmc = sentences
    is_sound = _are(pieces, _WHOLE) & _add_up(np.frombuffer(block.text, np.uint8), starts)
    is_good, fixes = np.zeros(len(starts), bool), np.full((5, len(starts)), np.nan)
    for is_kind, pattern, parse in (is_rmc, _RMC, _from_rmc), (~is_rmc, _GGA, _from_gga):
        if (here := _narrowed(is_kind & is_sound, pieces, pattern)).any():
            fixes[:, here] = parse(pc.split_pattern(pieces.filter(here), ",", max_splits=10))
            is_good[here] = ~np.isnan(fixes[0, here])
    is_good |= _narrowed(is_sound & ~is_good, pieces, _NO_FIX)
    whole_lines, is_stray = _cut(block.text, line_starts), np.ones(len(line_starts), bool)
    is_stray[lines] = False
    is_stray &= ~_narrowed(is_stray, whole_lines, _KNOWN_LINE)
    if is_mixed:
        is_stray = _narrowed(is_stray, whole_lines, _TEXT_AMONG_BINARY)
    first = block.lines_before + 1
    causes = {
        "a broken sentence": first + lines[~is_good],
        "not an NMEA sentence": first + np.flatnonzero(is_stray),
    }
    return fixes[:, is_good], first + lines[is_good], causes


def _narrowed(marks: Bool, pieces: Any, pattern: str) -> Bool:
    """Keep the marks of the pieces that match. Only those marked are tried."""
    kept = marks.copy()
    if marks.any():
        kept[marks] = _are(pieces.filter(marks), pattern)
    return kept


def _cut(text: bytes, starts: I64) -> Any:
    offsets = np.append(starts, len(text)).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(text)]
    return pa.Array.from_buffers(pa.binary(), len(starts), buffers)


def _are(pieces: Any, pattern: str) -> Bool:
    return bools(pc.match_substring_regex(pieces, pattern), False)


def _add_up(octets: Array, starts: I64) -> Bool:
    """Check each sentence's checksum, if it has one."""
    stops = np.flatnonzero((octets == ord("*")) | (octets == ord("\n")) | (octets == ord("\r")))
    ends = stops[stops.searchsorted(starts)]
    running = np.bitwise_xor.accumulate(octets)
    high, low = (_HEX[octets.take(ends + digit, mode="clip")] for digit in (1, 2))
    is_right = running[ends - 1] ^ running[starts] == 16 * high + low
    return np.asarray(is_right | (octets[ends] != ord("*")))


def _from_rmc(fields: Any) -> list[F64]:
    date = pc.list_element(fields, 9).cast(pa.string()).dictionary_encode()
    days = pc.strptime(date.dictionary, "%d%m%y", "s", error_is_null=True)
    # Arrow takes 30 February for a day in March.
    is_day = floats(pc.day(days)) == floats(date.dictionary) // 10000
    midnight = np.where(is_day, floats(days.cast(pa.int64())), np.nan)[date.indices.to_numpy()]
    speed, course = _numbers(fields, 7) * KNOT, _numbers(fields, 8)
    return [midnight + _seconds(fields), speed, course, _degrees(fields, 3), _degrees(fields, 5)]


def _from_gga(fields: Any) -> list[F64]:
    unknown = np.full(len(fields), np.nan)
    return [_seconds(fields), unknown, unknown, _degrees(fields, 2), _degrees(fields, 4)]


def _numbers(fields: Any, place: int) -> F64:
    text = pc.list_element(fields, place).cast(pa.string())
    return floats(pc.if_else(pc.equal(text, ""), None, text))


def _seconds(fields: Any) -> F64:
    clock = _numbers(fields, 1)
    return np.asarray(3600 * (clock // 10000) + 60 * (clock // 100 % 100) + (clock % 100).round(6))


def _degrees(fields: Any, place: int) -> F64:
    degrees, minutes = np.divmod(_numbers(fields, place), 100)
    is_negative = pc.is_in(pc.list_element(fields, place + 1), pa.array([b"S", b"W"]))
    return np.asarray(np.where(bools(is_negative, False), -1, 1) * (degrees + minutes / 60))
