"""The formats that files come in, and how each is recognised from its first bytes."""

import codecs
import re

from anrad.model_format.errors import InputError

# Each module has read(sources, job). It is imported only when a file needs it.
READERS = {
    "trace": "traces",
    "pid-call": "pid_calls",
    "strace": "strace",
    "csv": "table",
    "recording": "recording",
}
RECORDING_MAGIC = b"\x89ANREC\r\n"

_TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_WORD_BYTES = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_ \t\r\n"
_PID_CALL = re.compile(rb"\s*\d+[ \t]+\w+[ \t\r]*\n\s*\d+[ \t]+(\w+)[ \t\r]*(\n|$)")
_ONE_PID_CALL = re.compile(rb"\s*\d+[ \t]+[a-z_]\w*\s*")
_TABBED_HEADER = re.compile(rb"\s*[A-Za-z_][\w ]*\t[^\n]*\n\s*\S")
_STRACE = (
    rb"(?m)^(\[pid +\d+[^\]]*\]|\d+(<.*?>)? )?[ \d:.]*(\(\+[ \d.]+\) )?(\[.*?\] )*"
    rb"([a-z_0-9]+\(.*(\) += [-?\d]|<unfinished \.\.\.>|<detached \.\.\.>)|\+\+\+ (exited|killed) )"
)
_STRACE_LOOKS_AT = 2000  # bytes of each line


def recognise(path: str, head: bytes) -> str:
    """Name the format of a file that starts with `head`."""
    if path.lower().endswith(_TABLE_ENDINGS):
        return "csv"
    if not head.translate(None, _WORD_BYTES):
        if _PID_CALL.match(head) or _ONE_PID_CALL.fullmatch(head):
            return "pid-call"
        return "csv" if b"\t" in head and _TABBED_HEADER.match(head) else "trace"
    if re.search(_STRACE, b"\n".join(line[:_STRACE_LOOKS_AT] for line in head.splitlines())):
        return "strace"
    if _PID_CALL.match(head):
        return "pid-call"  # with a bad line further on, which its reader will name
    if any(separator in head for separator in b",;\t|"):
        return "csv"
    if re.match(rb"\s*(\w+\s+){8}", head):
        return "trace"
    raise InputError(
        f"{path}: not a trace, an strace log or a table; move the file or give its --format"
    )


def check_is_text(path: str, head: bytes) -> None:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError(f"{path}: the file is UTF-16; save it as UTF-8")
    if b"\0" in head[:64]:
        raise InputError(f"{path}: the file is not UTF-8 text; give a trace, an strace log or CSV")
