"""The effects of the calls in an strace log, from their arguments and results."""

import errno
import re
import socket
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from anrad.feeds.calls import effect_rules as rules
from anrad.feeds.calls.effect_rules import RULES, How, Place, Touch, address_text, path_from
from anrad.feeds.calls.strace_threads import QUOTED, Files, unescaped

# The first three have no effect, but later calls name files and ports through them.
CALLS = sorted({"chdir", "fchdir", "socket", *RULES} - {"exit", "exit_group"})

_MOST_DESCRIPTORS = 4096
_PIECE = re.compile(rb'"(?:[^"\\\n]|\\.)*"|(?<=\w)<(?:[^<>\n]|<[^<>\n]*>|->)*>|[,()\[\]{}\n]')
_RESULT = re.compile(rb" *= (?:(\d+)(<[^\n]*)?|-1 (E\w+))")
_DECORATION = re.compile(rb"<(/[^<>]*)")  # of -y and -yy
_INET = re.compile(rb'sin6?_port=htons\((\d+)\)[^}]*?"([^"]+)"')
_UNIX = re.compile(rb"sun_path=(@?)" + QUOTED.pattern)
_HOW = re.compile(rb"flags=([\w|]+)(?:, mode=(\d+))?")
_SYMBOLS = {
    **{name: getattr(rules, name) for name in dir(rules) if name.startswith(("O_", "AT_"))},
    **{name: getattr(rules, name) for name in ("PTRACE_ATTACH", "PTRACE_SEIZE", "BPF_PROG_LOAD")},
    **{f"CLONE_NEW{name.upper()}": flag for name, flag in rules.NAMESPACES.items()},
    "CLONE_NEWNS": rules.NAMESPACES["mount"],
}


class _Line(NamedTuple):
    arguments: list[bytes]
    result: int
    error: int
    opened: str  # the path that strace found for the result


def effects_of(call: str, text: bytes, files: Files) -> tuple[list[Touch], int]:
    """Give a whole call's effects, and its error."""
    line = _parsed(text)
    if not line:
        return [], 0
    if call not in RULES:
        _follow(call, line, files)
        return [], 0
    rule, is_folder = RULES[call], False
    if rule.how.value >= How.CONNECT.value:
        address = _address(rule.how, line, files)
        return rules.touches(call, rule, address, "", (), False), line.error
    target, numbers = _path(rule.place, line, files), _numbers(rule, line, text)
    if rule.how in (How.OPEN, How.OPEN_HOW):
        target = line.opened or target
        if not line.error:
            _keep(files, line.result, target)
        if numbers[0] & rules.O_PATH:
            return [], 0
        is_folder = b"O_DIRECTORY" in text and b"O_TMPFILE" not in text
        target += "/#0" * (b"O_TMPFILE" in text and not line.opened)  # as the kernel names it
    is_symbolic = call.startswith("symlink")
    source = _quoted(line.arguments[0]) if is_symbolic else _path(rule.source, line, files)
    return rules.touches(call, rule, target, source, numbers, is_folder), line.error


@lru_cache(4096)
def _parsed(text: bytes) -> _Line | None:
    arguments, depth, start = [], 0, 0
    for piece in _PIECE.finditer(text):
        mark = piece[0]
        if mark == b"\n":
            break
        depth -= mark in (b")", b"]", b"}")
        if (depth == 1 and mark == b",") or (depth == 0 and mark == b")"):
            arguments.append(text[start : piece.start()].strip())
            start = piece.end()
            if not depth:
                return _with_result(arguments, text, start)
        elif mark in (b"(", b"[", b"{"):
            start, depth = start if depth else piece.end(), depth + 1
    return None


def _with_result(arguments: list[bytes], text: bytes, start: int) -> _Line:
    match = _RESULT.match(text, start)
    value, decoration, name = match.groups(b"") if match else (b"",) * 3
    error = 0 if name == b"EINPROGRESS" else getattr(errno, name.decode(), errno.EIO * bool(name))
    return _Line([*arguments, *[b""] * 6], int(value[:9] or 0), error, _decoration(decoration))


def _decoration(argument: bytes) -> str:
    match = _DECORATION.search(argument)
    return unescaped(match[1]).removesuffix(" (deleted)") if match else ""


@lru_cache(1024)
def _quoted(argument: bytes) -> str:
    match = QUOTED.match(argument)
    return unescaped(match[1]) if match else ""


@lru_cache(1024)
def _number(argument: bytes) -> int:
    value = 0
    for word in argument.partition(b"<")[0].decode("latin-1").split("|"):
        with suppress(ValueError):
            base = 8 if word[:1] == "0" and word[1:2] != "x" else 0
            value |= _SYMBOLS.get(word) or int(word.partition(" ")[0], base) & 0xFFFFFFFF
    return value


def _numbers(rule: rules.CallRule, line: _Line, text: bytes) -> list[int]:
    if rule.how in (How.OPEN_HOW, How.CLONE, How.CLONE3):  # strace names their fields
        match = _HOW.search(text.rpartition(b'"')[2])
        return list(map(_number, match.groups(b""))) if match else [0]
    return [_number(line.arguments[place]) if place >= 0 else 0 for place in rule.numbers]


def _path(place: Place, line: _Line, files: Files) -> str:
    folder, path = (line.arguments[index] if index >= 0 else b"" for index in place)
    if not (folder or path) or (path and path != b"NULL" and not path.startswith(b'"')):
        return ""  # strace has not printed it
    start = _decoration(folder)
    if folder.startswith(b"AT_FDCWD") or not folder:
        start = files.folder = start or files.folder
    start = start or files.descriptors.get(_number(folder), "")
    if not (name := _quoted(path)):
        return start if start.startswith(("/", ".")) else ""
    return path_from(start or "...", name)


def _address(how: How, line: _Line, files: Files) -> str:
    descriptor, address = _number(line.arguments[0]), ""
    bound = files.descriptors.get(descriptor, "")
    if how is How.LISTEN:
        return bound or "0.0.0.0:0"
    given = line.arguments[4 if how is How.SEND else 1].partition(b"msg_iov")[0]
    if match := _INET.search(given):
        host = unescaped(match[2])
        with suppress(OSError, ValueError):
            packed = socket.inet_pton(socket.AF_INET6 if ":" in host else socket.AF_INET, host)
            address = address_text(packed, int(match[1][:5]))
    elif match := _UNIX.search(given):
        name = unescaped(match[2])
        address = "@" + name.rstrip("\0") if match[1] else path_from(files.folder, name)
    if how is How.BIND and not line.error:
        _keep(files, descriptor, address)
    is_answer = how.value >= How.SEND.value and bound[-1:].isdigit() and not bound.endswith(":0")
    return "" if is_answer else address


def _follow(call: str, line: _Line, files: Files) -> None:
    if line.error:
        return
    if call == "socket":
        files.descriptors.pop(line.result, None)
    else:
        files.folder = _path(Place(-1, 0) if call == "chdir" else Place(0), line, files) or "..."


def _keep(files: Files, descriptor: int, name: str) -> None:
    if descriptor < _MOST_DESCRIPTORS:
        files.descriptors[descriptor] = name
