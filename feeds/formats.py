"""The formats that files come in, and how each is recognised from its first bytes."""

import codecs
import re

from anrad.model_format.errors import InputError

# Each module has read(sources, job). It is imported only when a file needs it.
READERS = {
    "trace": "calls.traces",
    "pid-call": "calls.pid_calls",
    "strace": "calls.strace",
    "csv": "tables.csv",
    "jsonl": "tables.json_lines",
    "json": "tables.json_document",
    "parquet": "tables.parquet",
    "workbook": "tables.workbook",
    "sumo": "vehicles.sumo",
    "nmea": "vehicles.nmea",
    "gpsd": "vehicles.gpsd",
    "gtfs-rt": "vehicles.gtfs",
    "candump": "can.candump",
    "can-log": "can.logs",
    "pcap": "packets.pcap",
    "recording": "recordings.reader",
}
ROW_FORMATS = [name for name in READERS if name not in ("trace", "pid-call", "strace", "recording")]
DATE_ORDERS = {"day-first": True, "month-first": False}
RECORDING_MAGIC = b"\x89ANREC\r\n"

_BINARY_FORMATS = {
    "pcap": rb"\xa1\xb2(\xc3\xd4|\x3c\x4d|\xcd\x34)|(\xd4\xc3|\x4d\x3c|\x34\xcd)\xb2\xa1"
    rb"|\n\r\r\n.{4}(M<\+\x1a|\x1a\+<M)",
    "parquet": rb"PAR1\x15",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "gtfs-rt": rb"\n[\x80-\xff]{0,2}.\n[\x01-\x05]\d",
    "can-log": rb"LOGG.\0\0\0|MDF {5}|UnFinMF |SQLite format 3\0",
    "nmea": rb"\xb5b[\x01-\x29]|\xd3[\0-\3].[\x3e-\x4d\xfe]",  # UBX or RTCM, before any sentence
}
_TITLE = rb"([^\n]*+\n){0,60}?[ \t]*+"
ASC = (
    _TITLE + rb"(?i:base +(hex|dec)\b|Begin Triggerblock|-?\d++\.\d++[ \t]++"
    rb"(\d++[ \t]++\w++[ \t]++[RT]x[ \t]++[dr]\s|CANFD[ \t]++\d++[ \t]))"
)
SAVVYCAN = (
    _TITLE + rb'(?i:"?Time ?Stamp\W{1,4}ID\W{1,4}Extended\W{1,4}(Dir\W{1,4})?Bus\W)'
    rb"|(?i:-?\d++,[0-9A-F]{1,8},(true|false),([RT]x,)?\d\d?,\d\d?,([0-9A-F]{2},){2})"
)
_TEXT_FORMATS = {
    "gpsd": rb"(#[^\n]*\n|\s)*+(\d[^\n{]{0,60})?"
    rb'\{ ?"class": ?"(VERSION|DEVICES?|WATCH|TPV|SKY|GST|ATT|PPS|TOFF)"',
    "json": rb'((#|//|```)[^\n]*\n|\s)*+(\[\s*\{\s*"|\{\s*\n\s*"'
    rb'|\{\s*"status": ?"\w+", ?"(data|errorType)"'
    rb'|\{\s*"\w+": ?\[\s*\{[^\n]*\s*$)',
    "jsonl": rb'((#|//|```)[^\n]*\n|\s)*+\{\s*"',
    "sumo": rb"\s*<(.*?<)?fcd-export",
    "candump": _TITLE + rb"(\(\d[-\d :.]*+\)[ \t]++\S++[ \t]++\w++#"
    rb"|(\(\d[-\d :.]*+\)[ \t]++)?[\w.-]++ ++([RT]X . . ++)?[0-9A-F]{3,8} ++\[\d\d?\]\s)",
    "can-log": rb"timestamp,arbitration_id,|;\$FILEVERSION|;#{40}|\*\*\*BUSMASTER|%b|%b"
    % (ASC, SAVVYCAN),
}
_SENTENCE = rb"\$[A-Z]{5},[ -#%-)+-~]*+\*[0-9A-Fa-f]{2}|\$G[A-Z]{4},"
_POSITION_COLUMN = rb'(?im)^(?!#)([^\n]*[",;\t])?lat(itude)?[",;\t]'
_TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_WORD_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ \t\r\n"
_PID_CALL = re.compile(rb"\s*\d+[ \t]+\w+[ \t\r]*\n\s*\d+[ \t]+(\w+)[ \t\r]*(\n|$)")
_ONE_PID_CALL = re.compile(rb"\s*\d+[ \t]+[a-z_]\w*\s*")
_TABBED_HEADER = re.compile(rb"\s*[A-Za-z_][\w ]*\t[^\n]*\n\s*\S")
_NUMBERS_UNDER_A_NAME = re.compile(rb"\s*[^\d\s][^\n]*\n[^\n]*\n([-+\s]*\.?\d[^\n]*(\n|$)){2}")
_STRACE = (
    rb"(?m)^(\[pid +\d+[^\]]*\]|\d+(<.*?>)? )?[ \d:.]*(\(\+[ \d.]+\) )?(\[.*?\] )*"
    rb"([a-z_0-9]+\(.*(\) += [-?\d]|<unfinished \.\.\.>|<detached \.\.\.>)|\+\+\+ (exited|killed) )"
)
_STRACE_LOOKS_AT = 2000  # bytes of each line


def recognise(path: str, head: bytes, forced: str | None = None) -> str:
    """Name the format of a file that starts with `head`."""
    # Folders of small traces are many files, so they take the quick way.
    is_words = not head.translate(None, _WORD_BYTES)
    found = forced or (None if is_words else _first_match(_BINARY_FORMATS, head))
    if not found and b"$" in head and _holds_sentences(head):
        return "nmea"
    if found not in _BINARY_FORMATS:
        _check_is_text(path, head)
    if found := found or (None if is_words else _first_match(_TEXT_FORMATS, head)):
        return found
    if path.lower().endswith(_TABLE_ENDINGS):
        return "csv"
    if is_words:
        if _PID_CALL.match(head) or _ONE_PID_CALL.fullmatch(head):
            return "pid-call"
        is_table = b"\t" in head and _TABBED_HEADER.match(head)
        return "csv" if is_table or _NUMBERS_UNDER_A_NAME.match(head) else "trace"
    if _is_strace(head):
        return "strace"
    if _PID_CALL.match(head):
        return "pid-call"  # with a bad line further on, which its reader will name
    if any(separator in head for separator in b",;\t|") or _NUMBERS_UNDER_A_NAME.match(head):
        return "csv"
    if re.match(rb"\s*(\w+\s+){8}", head):
        return "trace"
    if re.match(rb"([-+\s]*[\d.]+\s*\n){3}", head):
        return "csv"  # whose reader will ask for a header
    raise InputError(
        f"{path}: not in a format that anrad knows; move the file or give its --format"
    )


def _is_strace(head: bytes) -> bool:
    starts = (line[:_STRACE_LOOKS_AT] for line in head.splitlines())
    return bool(re.search(_STRACE, b"\n".join(starts)))


def _holds_sentences(head: bytes) -> bool:
    """NMEA may stand behind anything. But other formats may quote it beside what they hold."""
    lines = sum(not line.startswith(b"#") for line in head.split(b"\n") if line.strip())
    enough = 1 if b"\0" in head else min(3, max(lines // 3, 1))
    return len(re.findall(_SENTENCE, head)) >= enough and not (
        b'"TPV"' in head or re.search(_POSITION_COLUMN, head) or _is_strace(head)
    )


def _first_match(patterns: dict[str, bytes], head: bytes) -> str | None:
    return next(
        (name for name, pattern in patterns.items() if re.match(pattern, head, re.DOTALL)), None
    )


def _check_is_text(path: str, head: bytes) -> None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path}: the file is UTF-16; save it as UTF-8")
    if b"\0" in head[:64]:
        raise InputError(f"{path}: the file is not UTF-8 text, nor in a format that anrad knows")
