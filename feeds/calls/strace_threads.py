"""Who is who in an strace log: each thread's process and program, through clones and execs."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from anrad.feeds.calls.masking import masked_arguments
from anrad.feeds.streams import StreamTable
from anrad.model_format.frames import Ancestor, Process, Sighting, Stream

_ESCAPE = re.compile(rb'\\(?:x[0-9a-f]{2}|[0-3][0-7]{0,2}|[4-7][0-7]?|[tnvfr"\\])')  # strace's
EXECS = frozenset({"execve", "execveat"})
CLONES = frozenset({"clone", "clone2", "clone3", "fork", "vfork"})

_RESULT = re.compile(rb"\) += (\d+)(?:<[^\n]*?>)?(?: /\*[^\n]*\*/)?(?: <[\d.]+>)?\s*$", re.M)
QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"')
_COMMAND_LINE = re.compile(rb', \[((?:"(?:[^"\\]|\\.)*"(?:\.\.\.)?(?:, )?)*)')
_MOST_ANCESTORS = 7
_SUPERSEDED = re.compile(rb"\+\+\+ superseded by execve in pid (\d+)")
_ENDED = (b"+++ exited ", b"+++ killed ")


@dataclass(slots=True)
class Files:
    """A process's working folder, and what its descriptors stand for."""

    folder: str = "."
    descriptors: dict[int, str] = field(default_factory=dict)


class Command(NamedTuple):
    name: str = ""
    arguments: tuple[str, ...] = ()


class Birth(NamedTuple):
    parent: int
    program: str  # empty if the parent's was not known
    is_thread: bool


@dataclass(slots=True)
class Thread:
    pid: int  # 0 while strace has not printed it
    owner: int
    program: str
    slot: int | None = None
    cloning: Birth | None = None
    executing: str | None = None
    is_starting: bool = False
    parent_pid: int = 0
    parent_program: str = ""
    command: Command = field(default_factory=Command)
    next_command: Command = field(default_factory=Command)
    ancestors: tuple[Ancestor, ...] = ()
    files: Files = field(default_factory=Files)
    unfinished: bytes = b""  # the start of a call whose effect needs its result
    call_frame: tuple[int, int] = -1, 0  # that call's block, and its frame there

    def sighting(self, frame: int, *, is_exec: bool) -> Sighting:
        process = Process(self.program, self.parent_program, self.owner, self.parent_pid)
        name, arguments = self.command
        process = process._replace(name=name, arguments=arguments, ancestors=self.ancestors)
        return Sighting(frame, self.slot or 0, process, is_exec)


def result_of(text: bytes) -> int | None:
    """Read what a call returned, if it finished and did not fail."""
    match = _RESULT.search(text)
    return int(match[1]) if match else None


class Threads:
    """The threads of one log. The logs that `-ff` writes share their `births`."""

    def __init__(
        self,
        table: StreamTable,
        file: str,
        name: str,
        pid: int,
        births: dict[int, Birth],
        resolve: Callable[[str], str],
    ) -> None:
        self._table, self._file, self._name, self._file_pid = table, file, name, pid
        self._births, self._resolve = births, resolve
        self._live: dict[int, Thread] = {}
        self._cloning: dict[int, Thread] = {}
        self._parents: dict[int, int] = {}
        self._root_pid = pid

    def look_ahead(self, pids: Iterable[int], parents: dict[int, int]) -> None:
        """Take note of the lines about to come: their pids, and each new child's parent."""
        self._parents = parents
        if not self._root_pid:  # on a terminal strace prints no pid until there are two
            children = {0, *parents, *self._births}
            self._root_pid = next((pid for pid in pids if pid not in children), 0)
            if self._root_pid and 0 in self._live:
                self._name_root(self._root_pid)

    def find(self, pid: int) -> Thread:
        """Find the thread that a line is about. A line with no pid is about the only one left."""
        if not pid:
            unseen_child = 0 if self._file_pid else next(reversed(self._births), 0)
            pid = next(iter(self._live), unseen_child or self._root_pid)
        if pid not in self._live:
            self._live[pid] = self._born(pid)
        return self._live[pid]

    def open(self, thread: Thread) -> None:
        thread.slot = self._table.open(self._file, str(thread.pid or self._name))

    def enter(self, thread: Thread, call: str, text: bytes) -> None:
        if call in CLONES:
            thread.cloning = Birth(thread.pid, thread.program, b"CLONE_THREAD" in text)
            self._cloning[id(thread)] = thread
        elif call in EXECS:
            match = QUOTED.search(text)
            path = unescaped(match[1]) if match else ""
            thread.executing = self._resolve(path) if path else "(descriptor)"
            line = _COMMAND_LINE.search(text, match.end()) if match else None
            arguments = tuple(map(unescaped, QUOTED.findall(line[1][:4096]))) if line else ()
            arguments = masked_arguments(arguments) if any(arguments) else ()
            thread.next_command = Command(path.rpartition("/")[2], arguments)
            thread.is_starting = not thread.program and thread.slot is None
            if thread.is_starting:  # the exec that starts the command counts as that program's
                thread.program, thread.command = thread.executing, thread.next_command

    def leave(self, thread: Thread, call: str, text: bytes) -> bool:
        """Take in the end of a call, if `text` has it. Say whether one program started another."""
        result = result_of(text)
        if call in EXECS and result == 0 and thread.executing and not thread.is_starting:
            thread.parent_program, thread.program = thread.program, thread.executing
            thread.command = thread.next_command
            return True
        if call in CLONES and b"<unfinished" not in text:
            if result and thread.cloning and result not in self._live:
                self._births[result] = thread.cloning
            self._cloning.pop(id(thread), None)
        return False

    def notice(self, thread: Thread, text: bytes) -> None:
        if text.startswith(_ENDED):
            self._end(thread)
        elif (match := _SUPERSEDED.match(text)) and (other := self._live.get(int(match[1]))):
            # Its exec goes on under the pid of the leader.
            thread.executing, thread.is_starting = other.executing, False
            thread.next_command, thread.unfinished = other.next_command, other.unfinished
            self._end(other)

    def pids(self) -> list[int]:
        return list(self._live)

    def close(self) -> None:
        for thread in list(self._live.values()):
            self._end(thread)

    def _end(self, thread: Thread) -> None:
        del self._live[thread.pid]
        self._cloning.pop(id(thread), None)
        if not self._file_pid:
            self._births.pop(thread.pid, None)
        if thread.slot is not None:
            self._table.close(thread.slot)

    def _name_root(self, pid: int) -> None:
        root = self._live.pop(0)
        self._live = {pid: root, **self._live}
        root.pid = root.owner = pid
        if root.slot is not None:
            self._table.streams[root.slot] = Stream(self._file, str(pid))

    def _born(self, pid: int) -> Thread:
        # A child's first line may come before its parent's clone has returned.
        parent = self._live.get(self._parents.get(pid, -1))
        parent = parent or next(reversed(self._cloning.values()), None)
        birth = self._births.get(pid) or (parent.cloning if parent else None)
        if birth:
            self._births[pid] = birth
        thread, in_same_process, passed = Thread(pid, pid, ""), True, {pid}
        while birth and birth.parent not in passed and (in_same_process or not thread.program):
            in_same_process = in_same_process and birth.is_thread
            if in_same_process:
                thread.owner = birth.parent
            elif not thread.parent_pid:
                thread.parent_pid = birth.parent
            thread.program = thread.program or birth.program
            passed.add(birth.parent)
            birth = self._births.get(birth.parent)
        thread.parent_program = thread.program
        if parent := self._live.get(self._births[pid].parent if pid in self._births else -1):
            _inherit(thread, parent)
        return thread


def _inherit(child: Thread, parent: Thread) -> None:
    child.command, child.ancestors, child.files = parent.command, parent.ancestors, parent.files
    if child.owner != parent.owner:
        eldest = Ancestor(parent.owner, parent.command.name)
        child.ancestors = (eldest, *parent.ancestors)[:_MOST_ANCESTORS]
        child.files = Files(parent.files.folder, dict(parent.files.descriptors))


def unescaped(quoted: bytes) -> str:
    raw = _ESCAPE.sub(lambda escape: escape[0].decode("unicode_escape").encode("latin-1"), quoted)
    return raw.decode(errors="backslashreplace")
