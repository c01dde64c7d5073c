"""Reads the probe's events: what a call touched, and who a thread is."""

import re
import socket
import struct
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from anrad.feeds._probe import ffi, lib
from anrad.feeds.calls.effect_rules import (
    CallRule,
    How,
    Touch,
    address_text,
    path_from,
    text_of,
    touches,
)
from anrad.feeds.calls.fingerprints import fingerprint
from anrad.feeds.calls.masking import masked_arguments
from anrad.model_format.frames import Ancestor, Process

_START: int = ffi.offsetof("struct probe_event", "numbers")
_FIELDS = struct.Struct(f"3QHH{lib.PROBE_TEXTS}H")
_CONTAINER = re.compile(r"(?:.*[-:])?([0-9a-f]{64})(?:\.scope)?")
_NAMELESS = b"\0/\0"  # a pipe or a socket, opened through /proc


class Event(NamedTuple):
    numbers: tuple[int, ...]
    error: int
    is_folder: bool
    texts: list[bytes]

    @classmethod
    def at(cls, records: memoryview, offset: int) -> "Event":
        fields = _FIELDS.unpack_from(records, offset + _START)
        start = offset + _START + _FIELDS.size
        text = bytes(records[start : start + sum(fields[5:])])
        texts = [text[first:last] for first, last in pairwise(accumulate(fields[5:], initial=0))]
        return cls(fields[:3], fields[3], fields[4], texts)

    def touches(self, call: str, rule: CallRule) -> list[Touch]:
        if rule.how.value >= How.CONNECT.value:
            return touches(call, rule, self._address(), "", (), False)
        source = self.path(lib.PROBE_SOURCE_FOLDER, is_placed=not call.startswith("symlink"))
        target = self.path(lib.PROBE_FOLDER)
        return touches(call, rule, target, source, self.numbers, self.is_folder)

    def path(self, folder: int, is_placed: bool = True) -> str:
        walk, path = self.texts[folder : folder + 2]
        if len(path) <= 1:
            return "" if walk == _NAMELESS else _joined(walk)
        return path_from(_joined(walk), text_of(path[:-1])) if is_placed else text_of(path[:-1])

    def identity(self) -> Any:
        return ffi.from_buffer("struct probe_identity *", self.texts[lib.PROBE_IDENTITY])

    def process(self, uid: int, is_forked: bool) -> Process:
        """Give what the kernel says of it. One that `is_forked` has its parent's file."""
        identity, line = self.identity(), self.texts[lib.PROBE_COMMAND_LINE]
        family = [Ancestor(one.pid, text_of(ffi.string(one.name))) for one in identity.family]
        unit, container = _unit_and_container(ffi.string(identity.cgroup))
        container = container or _unit_and_container(ffi.string(identity.own_cgroup))[1]
        program = _joined(self.texts[lib.PROBE_PROGRAM])
        file = identity.file_size, identity.file_time
        return Process(
            program,
            _joined(self.texts[lib.PROBE_PARENT_PROGRAM]),
            family[0].pid,
            family[1].pid,
            uid,
            unit,
            container,
            "" if is_forked else fingerprint(program, family[0].pid, *file),
            family[0].name,
            masked_arguments(tuple(text_of(line.rstrip(b"\0")).split("\0")) if line else ()),
            tuple(one for one in family[1:] if one.pid),
        )

    def _address(self) -> str:
        family, port = divmod(self.numbers[0], 1 << 16)
        if family != socket.AF_UNIX:
            packed = struct.pack("2Q", *self.numbers[1:])
            return address_text(packed[:4] if family == socket.AF_INET else packed, port)
        name = self.texts[lib.PROBE_PATH]
        if name.startswith(b"\0"):
            return "@" + text_of(name[1:].rstrip(b"\0"))
        return self.path(lib.PROBE_FOLDER)


def _joined(walk: bytes) -> str:
    if not walk:
        return ""
    names = walk[:-1].split(b"\0")
    start = "/" if names[-1] == b"/" and names.pop() else ".../"
    return start + text_of(b"/".join(reversed(names)))


@lru_cache(256)
def _unit_and_container(cgroup: bytes) -> tuple[str, str]:
    name = text_of(cgroup)
    match = _CONTAINER.fullmatch(name)
    return ("", match[1]) if match else (name, "")
