"""Where each call has its objects, and what it does to them. The probe and strace share this."""

import os
import posixpath
import socket
from collections.abc import Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from anrad.feeds.calls.masking import masked_path
from anrad.model_format import effects as actions

# x86-64 and arm64 agree on these.
O_WRONLY, O_RDWR, O_CREAT, O_EXCL, O_TRUNC, O_PATH = 1, 2, 0o100, 0o200, 0o1000, 0o10000000
AT_REMOVEDIR = 0x200
PTRACE_ATTACH, PTRACE_SEIZE = 16, 0x4206
BPF_PROG_LOAD = 5
NAMESPACES = {
    "time": 0x80,
    "mount": 0x20000,
    "cgroup": 0x2000000,
    "uts": 0x4000000,
    "ipc": 0x8000000,
    "user": 0x10000000,
    "pid": 0x20000000,
    "net": 0x40000000,
}
_UNCHANGED_IDS = 0xFFFFFFFF, 0xFFFF


class How(Enum):
    """As in the probe's shared.h."""

    ENDS = auto()
    PATHS = auto()
    OPEN = auto()
    OPEN_HOW = auto()
    CLONE = auto()
    CLONE3 = auto()
    CONNECT = auto()
    BIND = auto()
    LISTEN = auto()
    SEND = auto()
    SEND_MESSAGE = auto()


class Place(NamedTuple):
    """The places of two arguments, or -1: a descriptor, and a path from it or an address."""

    folder: int = -1
    path: int = -1


class CallRule(NamedTuple):
    action: str
    place: Place = Place()
    numbers: tuple[int, ...] = ()  # the places of its flags, mode, ids or address's size
    how: How = How.PATHS
    source: Place = Place()
    words: str = ""  # its object, if that is no path or address; {} is the last number
    is_folder: bool = False


_FIRST, _SECOND, _AT, _DESCRIPTOR = Place(-1, 0), Place(-1, 1), Place(0, 1), Place(0)
_OPEN = CallRule(actions.READ, _AT, how=How.OPEN)
_MAKE_FOLDER = CallRule(actions.CREATE, _AT, (2,), is_folder=True)

_RULES = {
    "open": _OPEN._replace(place=_FIRST, numbers=(1, 2)),
    "openat": _OPEN._replace(numbers=(2, 3)),
    "openat2": _OPEN._replace(numbers=(2,), how=How.OPEN_HOW),
    "creat": CallRule(actions.WRITE, _FIRST, (-1, 1), How.OPEN),
    "open_by_handle_at": _OPEN._replace(place=Place(), numbers=(2,)),
    "truncate truncate64": CallRule(actions.WRITE, _FIRST),
    "mknod": CallRule(actions.CREATE, _FIRST),
    "mknodat": CallRule(actions.CREATE, _AT),
    "mkdir": _MAKE_FOLDER._replace(place=_FIRST, numbers=(1,)),
    "mkdirat": _MAKE_FOLDER,
    "rename": CallRule(actions.RENAME, _SECOND, source=_FIRST),
    "renameat renameat2": CallRule(actions.RENAME, Place(2, 3), source=_AT),
    "link": CallRule(actions.LINK, _SECOND, source=_FIRST),
    "linkat": CallRule(actions.LINK, Place(2, 3), source=_AT),
    "symlink": CallRule(actions.LINK, _SECOND, source=_FIRST),
    "symlinkat": CallRule(actions.LINK, Place(1, 2), source=_FIRST),
    "unlink": CallRule(actions.DELETE, _FIRST),
    "unlinkat": CallRule(actions.DELETE, _AT, (2,)),
    "rmdir": CallRule(actions.DELETE, _FIRST, is_folder=True),
    "chmod": CallRule(actions.CHANGE, _FIRST, (-1, 1)),
    "fchmod": CallRule(actions.CHANGE, _DESCRIPTOR, (-1, 1)),
    "fchmodat fchmodat2": CallRule(actions.CHANGE, _AT, (-1, 2)),
    "chown lchown chown32 lchown32": CallRule(actions.CHANGE, _FIRST),
    "fchown fchown32": CallRule(actions.CHANGE, _DESCRIPTOR),
    "fchownat": CallRule(actions.CHANGE, _AT),
    "execve": CallRule(actions.RUN, _FIRST),
    "execveat": CallRule(actions.RUN, _AT),
    "connect": CallRule(actions.CONNECT, _AT, (2,), How.CONNECT),
    "bind": CallRule(actions.LISTEN, _AT, (2,), How.BIND),
    "listen": CallRule(actions.LISTEN, _DESCRIPTOR, (), How.LISTEN),
    "sendto": CallRule(actions.SEND, Place(0, 4), (5,), How.SEND),
    "sendmsg sendmmsg": CallRule(actions.SEND, _AT, (), How.SEND_MESSAGE),
    "setuid setuid32": CallRule(actions.BECOME, numbers=(0,), words="user"),
    "setreuid setreuid32": CallRule(actions.BECOME, numbers=(1, 0), words="user"),
    "setresuid setresuid32": CallRule(actions.BECOME, numbers=(1, 0, 2), words="user"),
    "setgid setgid32": CallRule(actions.JOIN, numbers=(0,), words="group"),
    "setregid setregid32": CallRule(actions.JOIN, numbers=(1, 0), words="group"),
    "setresgid setresgid32": CallRule(actions.JOIN, numbers=(1, 0, 2), words="group"),
    "capset": CallRule(actions.CAPABILITIES, words="its capabilities"),
    "clone": CallRule(actions.UNSHARE, numbers=(0,), how=How.CLONE),
    "clone3": CallRule(actions.UNSHARE, numbers=(0,), how=How.CLONE3),
    "unshare": CallRule(actions.UNSHARE, numbers=(0,)),
    "setns": CallRule(actions.UNSHARE, words="another's namespace"),
    "chroot pivot_root": CallRule(actions.CHROOT, _FIRST, is_folder=True),
    "mount": CallRule(actions.MOUNT, _SECOND),
    "move_mount": CallRule(actions.MOUNT, Place(2, 3)),
    "umount umount2": CallRule(actions.UNMOUNT, _FIRST),
    "ptrace": CallRule(actions.TRACE, numbers=(0, 1), words="process {}"),
    "process_vm_readv process_vm_writev": CallRule(actions.TRACE, numbers=(0,), words="process {}"),
    "pidfd_getfd": CallRule(actions.TRACE, words="another process's descriptor"),
    "init_module": CallRule(actions.LOAD, words="a kernel module from memory"),
    "finit_module": CallRule(actions.LOAD, _DESCRIPTOR),
    "delete_module": CallRule(actions.UNLOAD, words="a kernel module"),
    "bpf": CallRule(actions.LOAD, numbers=(0,), words="a BPF program"),
    "exit exit_group": CallRule("", how=How.ENDS),
}
RULES = {call: rule for calls, rule in _RULES.items() for call in calls.split()}

# Where io_uring's arguments stand otherwise. They are: fd, addr, len, addr2, flags, addr_len.
URING_RULES = RULES | {
    "openat": _OPEN._replace(numbers=(4, 2)),
    "openat2": RULES["openat2"]._replace(numbers=(3,)),
    "symlinkat": CallRule(actions.LINK, Place(0, 3), source=_SECOND),
    "unlinkat": CallRule(actions.DELETE, _AT, (4,)),
    "connect": RULES["connect"]._replace(numbers=(3,)),
    "bind": RULES["bind"]._replace(numbers=(3,)),
    "sendto": RULES["sendto"]._replace(place=Place(0, 3)),
}


class Touch(NamedTuple):
    """An effect that has yet to get its frame."""

    action: str
    object: str
    source: str = ""


@lru_cache(512)
def path_from(folder: str, path: str) -> str:
    """`folder` is "." if it is not known."""
    joined = posixpath.normpath(posixpath.join(folder, masked_path(path)))
    if joined.startswith("//"):
        return joined[1:]
    return joined if joined.startswith(("/", "../", ".../")) else f"./{joined}".removesuffix("/.")


def text_of(raw: bytes) -> str:
    return raw.decode(errors="backslashreplace")


def address_text(packed: bytes, port: int) -> str:
    packed = packed[12:] if packed.startswith(bytes(10) + b"\xff\xff") else packed
    if len(packed) == 4:
        return f"{socket.inet_ntop(socket.AF_INET, packed)}:{port}"
    return f"[{socket.inet_ntop(socket.AF_INET6, packed)}]:{port}"


def touches(
    call: str, rule: CallRule, target: str, source: str, numbers: Sequence[int], is_folder: bool
) -> list[Touch]:
    """Give what a call did to its `target`, a path or an address. `numbers` are its rule's."""
    action, (flags, mode, *_) = rule.action, [*numbers, 0, 0]
    if rule.words or action == actions.UNSHARE:
        words = _words(call, rule, numbers[: len(rule.numbers)])
        return [Touch(action, words)] if words else []
    if not target or (rule.how is How.BIND and target.endswith(":0")):  # as a client may
        return []
    if call.startswith("symlink"):  # its source is taken from where the link stands
        source = path_from(posixpath.dirname(target), source)
    if is_folder or rule.is_folder or (call == "unlinkat" and flags & AT_REMOVEDIR):
        return [Touch(action, os.path.join(target, ""))]
    if action == actions.READ and flags & (O_WRONLY | O_RDWR | O_CREAT | O_TRUNC):
        action = actions.CREATE if flags & O_CREAT and flags & O_EXCL else actions.WRITE
    found = [Touch(action, target, source)]
    if mode & 0o111 and (rule.action in (actions.CHANGE, actions.WRITE) or flags & O_CREAT):
        return [*found * (action != actions.CHANGE), Touch(actions.RUNNABLE, target)]
    return found


def _words(call: str, rule: CallRule, numbers: Sequence[int]) -> str:
    if rule.action in (actions.BECOME, actions.JOIN):
        number = next((number for number in numbers if number not in _UNCHANGED_IDS), None)
        return "" if number is None else f"{rule.words} {number or 'root'}"
    if not rule.words:
        names = [name for name, flag in NAMESPACES.items() if numbers[0] & flag]
        return f"a new {' and '.join(names)} namespace" if names else ""
    if call == "ptrace" and numbers[0] not in (PTRACE_ATTACH, PTRACE_SEIZE):
        return ""
    return "" if call == "bpf" and numbers[0] != BPF_PROG_LOAD else rule.words.format(*numbers[-1:])
