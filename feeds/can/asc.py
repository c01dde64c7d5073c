"""Vector's ASC logs."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from anrad.feeds.can.framer import ERROR_FRAME
from anrad.feeds.can.lines import BAD, Form, are_steps, frame_id, read_lines
from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.source import Source

_TIME = r"(?i)^\s*(?P<time>-?\d{1,12}\.\d+)\s+"
_ID = r"(?P<id>[[:xdigit:]]{1,10}x?)\s+"
_CLASSIC_DATA = r"[RT]x\s+d\s+(?P<dlc>[[:xdigit:]]{1,2})(?:\s+(?P<data>\S.*)?)?"
_FD_DATA = r"[[:xdigit:]]{1,2}\s+(?P<length>\d\d?)(?:\s+(?P<data>\S.*)?)?$"
_FRAMES = (
    rf"\d+\s+{_ID}{_CLASSIC_DATA}$",
    rf"CANFD\s+\d+\s+[RT]x\s+{_ID}[01]\s+[01]\s+{_FD_DATA}",
    rf"CANFD\s+\d+\s+[RT]x\s+{_ID}[a-z_]\S*\s+[01]\s+[01]\s+{_FD_DATA}",  # with the frame's name
    rf"CANFD\s+\d+\s+{_ID}[RT]x\s+[01]\s+[01]\s+d\s+{_FD_DATA}",  # as CANoe 7 has it
    rf"(?:CANFD\s+)?\d+\s+{_ID}[RT]x\s+(?:[01]\s+[01]\s+)?r\b(?P<data>)",
    r"(?:CANFD\s+\d+\s+[RT]x|\d+)\s+ErrorFrame\b(?P<id>)(?P<data>)",
    rf"\d+\s+[a-z_]\S*\s+{_CLASSIC_DATA}\bID (?P<id>= \d{{1,10}}x?)",  # a name in place of the id
)
_EVENTS = (
    r"(CAN(FD)?\s+)?(\d+\s+)?(Start (of|der) |Status:|Statisti[ck]|BusStatistics|Overload|J1939TP)"
    r"|(CANFD\s+)?\d+\s+(\S+\s+)?TxRq\b"  # the frame follows once it is sent
    r"|SV:|\S+\s+:=|log (trigger|direct)|Trigger|Comment|TFS:|//"
    r"|(Li|L\d+|Fr|ETH|M\d+|GPS\S*)\s"  # other buses
)
_HARMLESS = (
    r"(?i)^\s*(//|#|$|(Begin|End) Triggerblock|(no )?internal events logged"
    rf"|-?\d+\.\d+\s+({_EVENTS}))"
)
_HEADER = re.compile(r"(?i)(?:[ \t]*(?:(?:date|base|//|#|(?:no )?internal|Begin).*|\r)?\n)*")
_DATE = r"\s+\S+\s+(\S+)\s+(\d\d?)\s+(\d\d?):(\d\d?):(\d\d?(?:\.\d+)?)\s+(?:([ap])m\s+)?(\d{4})"
# In English and German. The umlaut of März may be in any code page.
_MONTHS = r"jan feb m(\W+|[aä])?r apr ma[yi] jun jul aug sep o[ck]t nov de[cz]"


def read(source: Source, job: Job) -> Iterator[RowGroup]:
    head = source.head.decode(errors="replace")
    header = found[0] if (found := _HEADER.match(head)) else ""
    base = 10 if re.search(r"(?im)^[ \t]*base\s+dec", header) else 16
    form = Form(
        "Vector ASC, nor a known event",
        [_TIME + frame for frame in _FRAMES],
        partial(_id_of, base),
        _HARMLESS,
        header.split("\n"),
        base,
        origin=_origin(header, head[len(header) :], source, job),
    )
    # Some writers call a clock relative because it starts at zero.
    said = re.search(r"(?im)^[ \t]*base\b.*timestamps\s+(?:(absolute)|relative)", header)
    if not (said and said[1]) and are_steps(form, source.head, bool(said)):
        form = form._replace(step=_TIME)
    return read_lines(source, job, form, source.blocks())


def _id_of(base: int, text: str) -> int:
    if not text:
        return ERROR_FRAME
    try:
        number = int(text.strip("= xX"), 10 if text.startswith("=") else base)
    except ValueError:
        return BAD
    return frame_id(number, text[-1] in "xX")


def _origin(header: str, body: str, source: Source, job: Job) -> float:
    """Times count from the start of the measurement. A trigger block may begin later."""
    starts = ["date", "Begin Triggerblock"]
    if re.match(r"(?i)\s*0\.0+\s+Start ", body):
        starts.reverse()
    for start in starts:
        if date := re.search(rf"(?im)^[ \t]*{start}{_DATE}", header):
            try:
                return _seconds_of(*date.groups(""))
            except ValueError:
                continue
    if re.search(r"(?im)^[ \t]*date", header):
        job.warn(f"{source.path}: the header's date cannot be read, so times count from 0")
    return 0


def _seconds_of(*parts: str) -> float:
    name, day, hours, minutes, seconds, half, year = parts
    month = [bool(re.match(month, name.lower())) for month in _MONTHS.split()].index(True) + 1
    hour = int(hours)
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half.lower() == "p")
    minute = datetime(int(year), month, int(day), hour, int(minutes), tzinfo=UTC)
    return minute.timestamp() + float(seconds)
