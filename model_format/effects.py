"""What a call touched. See docs/effects.md."""

import errno
import os
from typing import NamedTuple

from anrad.model_format.detection import HIGH, MEDIUM

# A program's profile has rules for each kind of access. Those that are not named here, such as a
# change of user, are each a kind of their own.
READ, WRITE, DELETE, RUNNABLE, RUN = "read", "write", "delete", "make runnable", "run"
CONNECT, LISTEN, MOUNT = "connect", "listen", "mount"
PACED = READ, WRITE, DELETE

CREATE, RENAME, LINK, CHANGE, SEND = "create", "rename", "link", "change", "send"
BECOME, JOIN, CAPABILITIES, UNSHARE, CHROOT = "setuid", "setgid", "capset", "unshare", "chroot"
UNMOUNT, TRACE, LOAD, UNLOAD = "unmount", "ptrace", "load", "unload"

MASK = "***"  # stands for a secret


class Action(NamedTuple):
    access: str
    past: str
    present: str
    severity: str = HIGH


ACTIONS = {
    READ: Action(READ, "read", "read", MEDIUM),
    WRITE: Action(WRITE, "wrote", "write"),
    CREATE: Action(WRITE, "created", "create"),  # what was not there before
    RENAME: Action(WRITE, "renamed", "rename"),
    LINK: Action(WRITE, "linked", "link"),
    CHANGE: Action(WRITE, "changed the mode or owner of", "change the mode or owner of", MEDIUM),
    DELETE: Action(DELETE, "deleted", "delete", MEDIUM),
    RUNNABLE: Action(RUNNABLE, "made runnable", "make runnable"),
    RUN: Action(RUN, "ran", "run", MEDIUM),  # so that a launch that then works is graver
    CONNECT: Action(CONNECT, "connected to", "connect to"),
    SEND: Action(CONNECT, "sent to", "send to"),
    LISTEN: Action(LISTEN, "listened on", "listen on"),
    BECOME: Action(BECOME, "became", "become"),
    JOIN: Action(JOIN, "joined", "join"),
    CAPABILITIES: Action(CAPABILITIES, "set", "set"),
    UNSHARE: Action(UNSHARE, "entered", "enter"),
    CHROOT: Action(CHROOT, "changed its root to", "change its root to"),
    MOUNT: Action(MOUNT, "mounted", "mount"),
    UNMOUNT: Action(MOUNT, "unmounted", "unmount"),
    TRACE: Action(TRACE, "attached to", "attach to"),
    LOAD: Action(LOAD, "loaded", "load"),
    UNLOAD: Action(UNLOAD, "unloaded", "unload"),
}
ACCESSES = tuple(dict.fromkeys(action.access for action in ACTIONS.values()))

_SOURCE_ACCESSES = {RENAME: WRITE, LINK: READ}
_LONGEST_TEXT = 300
_REFUSALS = errno.EACCES, errno.EPERM, errno.EROFS


class Effect(NamedTuple):
    frame: int  # of its call, in the batch
    action: str
    object: str  # a path, which ends in a slash if it is a folder's; an address; or words
    source: str = ""  # what was renamed, or is linked to
    error: int = 0
    pace: int = 0  # the files to which its program had this access within the last second

    @property
    def is_miss(self) -> bool:
        """Programs look for files that are not there all day, and so do visitors of a website."""
        if not self.error or self.error in _REFUSALS:
            return False
        is_local = self.action in (CONNECT, SEND) and self.object.startswith(("/", "@"))
        return is_local or self.action in (READ, DELETE, CHANGE)

    def accesses(self) -> list[tuple[str, str]]:
        """Give each object that it needs, with the kind of access."""
        found = [(ACTIONS[self.action].access, self.object)]
        if self.source and self.action in _SOURCE_ACCESSES:
            found.append((_SOURCE_ACCESSES[self.action], self.source))
        return found

    def words(self) -> str:
        _, past, present, _ = ACTIONS[self.action]
        names = (self.object, self.source) if self.action == LINK else (self.source, self.object)
        objects = " to ".join(shortened(name) for name in names if name)
        if self.error:
            return f"tried to {present} {objects} ({os.strerror(self.error).lower()})"
        return f"{past} {objects}"


def shortened(text: str) -> str:
    """Leave out the middle, so that no name can push an alert past a collector's limit."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}...{text[-half:]}"
