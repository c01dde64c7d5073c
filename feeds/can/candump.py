"""What candump writes: the log of `-l` and `-L`, and its screen forms."""

import re
from collections.abc import Iterable, Iterator

from anrad.feeds.can.framer import ERROR_FRAME, EXTENDED
from anrad.feeds.can.lines import Form, are_steps, read_lines
from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.source import Source
from anrad.model_format.errors import InputError

_SECONDS = r"^\s*\((?P<time>\d{1,12}(?:\.\d+)?)\)"
_DATE = r"^\s*\((?P<minute>\d{4}-\d\d-\d\d \d\d:\d\d):(?P<time>\d\d(?:\.\d+)?)\)"
_ID = r"(?P<id>[[:xdigit:]]{3}(?:[[:xdigit:]]{5})?)"
_LOG = rf"\s+\S+\s+{_ID}#(?:#[[:xdigit:]])?(?P<data>[[:xdigit:]]*)(?:_\w)?(?:\s+[RT]?\s*)?$"
_LOG_REMOTE = rf"\s+\S+\s+{_ID}#[Rr](?P<data>)\d?(?:_\w)?(?: [RT])?\s*$"
_SCREEN = rf"\s+\S+\s+(?:[RT]X [-B] [-E]\s+)?{_ID}\s+\["
_SCREEN_DATA = rf"{_SCREEN}(?P<length>\d\d?)\](?:\s+(?P<data>[[:xdigit:]'].*)?)?$"
_SCREEN_REMOTE = rf"{_SCREEN}\d\]\s+remote request(?P<data>)\s*$"
_HAS_NO_CLOCK = re.compile(rb"(?m)^\s{0,20}[\w.-]+ +([RT]X . . +)?[0-9A-F]{3,8} +\[\d+\]")
_HAS_CLOCK = re.compile(rb"(?m)^[ \t]*\(\d")
_COUNTS_FROM_ZERO = re.compile(rb"\(\d{3,6}\.\d+\) [^#\n]{1,80}\[")
_BYTES_TO_TELL_STEPS = 2048


def _id_of(digits: str) -> int:
    number = int(digits, 16)
    return ERROR_FRAME if number & ERROR_FRAME else number | EXTENDED * (len(digits) > 3)


_FORM = Form(
    "candump",
    [
        clock + frame
        for clock in (_SECONDS, _DATE)
        for frame in (_LOG, _SCREEN_DATA, _LOG_REMOTE, _SCREEN_REMOTE)
    ],
    _id_of,
    harmless=r"^\s*(#|$)|^\s+[a-z]+(-[a-z]+)+(\{.*)?\s*$",  # -e explains an error frame below it
)


def read(sources: Iterable[Source], job: Job) -> Iterator[RowGroup]:
    for source in sources:
        if _HAS_NO_CLOCK.search(source.head) and not _HAS_CLOCK.search(source.head):
            raise InputError(
                f"{source.path}: these CAN frames have no times; run candump with -L or -ta"
            )
        form = _FORM
        # -td and -tz look alike, so a live feed has to wait for some frames.
        if _COUNTS_FROM_ZERO.search(source.head) and are_steps(
            form, source.peek(max(len(source.head), _BYTES_TO_TELL_STEPS))
        ):
            form = form._replace(step=_SECONDS)
        yield from read_lines(source, job, form, source.blocks())
