"""The CSV of SavvyCAN and GVRET."""

from collections.abc import Iterator

from anrad.feeds.can.lines import Form, frame_id, read_lines
from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.source import Block, Source

_SPACES = bytes.maketrans(b',;"', b"   ")


def _id_of(text: str) -> int:
    digits, extended = text.lower().split()
    return frame_id(int(digits, 16), extended in ("true", "1"))


_FORM = Form(
    "SavvyCAN, with its time in whole microseconds",
    [
        rf"(?i)^\s*(?P<time>-?\d{{1,18}})\s+(?P<id>{prefix}[[:xdigit:]]{{1,8}}\s+(?:true|false|[01]))"
        r"\s+(?:[RT]x\s+)?\d+\s+(?P<length>\d\d?)(?:\s+(?P<data>\S.*)?)?$"
        for prefix in ("", "0x")
    ],
    _id_of,
    harmless=r"(?i)^[\s-]*(#|$|Time ?Stamp\s)",
    ticks=1e6,
)


def read(source: Source, job: Job) -> Iterator[RowGroup]:
    return read_lines(source, job, _FORM, map(_as_words, source.blocks()))


def _as_words(block: Block) -> Block:
    """An empty cell must stay a word, or the next would take its place."""
    text = block.text.replace(b",,", b",-,").replace(b";;", b";-;")
    return block._replace(text=text.translate(_SPACES))
