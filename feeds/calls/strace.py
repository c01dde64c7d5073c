"""strace logs. Each thread is a stream and each program a context.

A call counts where it starts. Python sees only the lines at which a thread appears, clones,
executes, touches something or ends; any other line takes the state of its pid's last such.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from system_calls.tables.names import syscalls_names

from anrad.feeds.calls import strace_effects
from anrad.feeds.calls.effect_filter import EffectFilter
from anrad.feeds.calls.effect_rules import Touch
from anrad.feeds.calls.strace_threads import CLONES, EXECS, Birth, Thread, Threads, result_of
from anrad.feeds.calls.tokeniser import CALL_LINE, NOTICE_LINE, Lines, Tokeniser
from anrad.feeds.job import Job
from anrad.feeds.source import Block, Source
from anrad.feeds.streams import StreamTable
from anrad.model_format.arrays import I32, I64, Bool
from anrad.model_format.effects import Effect
from anrad.model_format.errors import InputError
from anrad.model_format.frames import CALL, Batch, Labels, Sighting, make_batch

# Numbered first, so that one comparison finds them.
_READ_CALLS = sorted({*CLONES, *EXECS, *strace_effects.CALLS})
_TOUCHING_CALLS = frozenset(strace_effects.CALLS)
_UNFINISHED, _RESUMED = b" <unfinished ...>", b" resumed>"
_SECONDS_A_LINE = 0.001  # in a log with no clock, as for the tracker
_PER_PID_FILE = re.compile(r"(.+)\.([1-9]\d{0,7})(\.gz)?")


def new_tokeniser() -> Tokeniser:
    return Tokeniser([*_READ_CALLS, *syscalls_names])


def read(sources: Iterable[Source], job: Job) -> Iterator[Batch]:
    tokeniser = new_tokeniser()
    siblings = _per_pid_files(job.files)
    families: dict[str, dict[int, Birth]] = {}
    for source in sources:
        prefix, pid = _prefix_and_pid(source.path)
        if pid and prefix not in families:
            families[prefix] = _births_in(siblings[prefix], tokeniser)
        log = StraceLog(job.table, tokeniser, source.path, source.stem, families.get(prefix))
        job.expect_calls(source.path, "execve")
        yield from map(log.batch, source.blocks())
        if not log.had_lines:
            raise InputError(f"{source.path}: no line of strace; check the file or its --format")
        if log.has_used_io_uring:
            job.warn(f"{source.path}: strace cannot see what was done through io_uring")
        log.close()
        yield job.closing_batch()


class StraceLog:
    """Turns the blocks of one log into batches."""

    def __init__(
        self,
        table: StreamTable,
        tokeniser: Tokeniser,
        file: str,
        name: str,
        family: dict[int, Birth] | None = None,
        resolve: Callable[[str], str] = str,
    ) -> None:
        """`family` holds the births in all the files of one `strace -ff`, and `resolve` names
        the program at a path."""
        self._table, self._tokeniser = table, tokeniser
        self._file, self._name, self._family = file, name, family
        self._resolve = resolve
        self._threads: Threads | None = None
        self._filter = EffectFilter()
        self._block = 0
        # Effects whose calls were counted in an earlier block. They go with their stream's next.
        self._late: dict[int, list[Effect]] = {}
        self._has_arguments = self.has_used_io_uring = False

    @property
    def had_lines(self) -> bool:
        return self._threads is not None

    def batch(self, block: Block) -> Batch:
        lines = self._tokeniser.strace(block)
        is_event = lines.code < len(_READ_CALLS)
        order = np.argsort(lines.pid, kind="stable")
        is_turn = _turns(lines.pid, is_event, order)
        programs: dict[str, int] = {}
        states = np.zeros((len(order), 3), np.int32)
        sightings: list[Sighting] = []
        effects: list[Effect] = []
        self._block += 1
        self.has_used_io_uring |= b"io_uring_enter(" in block.text
        if len(order):
            turns = np.flatnonzero(is_turn)
            states[turns] = self._follow(block, lines, turns, programs, sightings, effects)
        latest = np.empty_like(order)
        latest[order] = order[np.maximum.accumulate(is_turn[order] * np.arange(len(order)))]
        calls = np.flatnonzero(lines.kind == CALL_LINE)
        stream, owner, program = np.ascontiguousarray(states[latest[calls]].T)
        return make_batch(
            {CALL: Labels(lines.code[calls], self._tokeniser.names)},
            stream,
            lines.line[calls].astype(np.int64) + (block.lines_before + 1),
            self._table.streams,
            self._table.take_ended(),
            context=Labels(program, list(programs)),
            owner=owner,
            time=lines.time[calls],
        )._replace(sightings=sightings, effects=_in_order(effects) if self._has_arguments else None)

    def live_pids(self) -> list[int]:
        return self._threads.pids() if self._threads else []

    def close(self) -> None:
        if self._threads:
            self._threads.close()

    def _follow(
        self,
        block: Block,
        lines: Lines,
        turns: I64,
        programs: dict[str, int],
        sightings: list[Sighting],
        effects: list[Effect],
    ) -> list[tuple[int, int, int]]:
        """Give the stream, owner and program at each turn, adding to the last three."""
        text = block.text
        threads = self._threads = self._threads or self._start(int(lines.pid[0]))
        # A message of strace's, or the program's output, may push a result to the next line.
        ends = np.append(lines.offset, [len(text)])[turns + 1].tolist()
        pids, codes, starts, kinds = (
            column[turns].tolist() for column in (lines.pid, lines.code, lines.offset, lines.kind)
        )
        calls = [_READ_CALLS[code] if 0 <= code < len(_READ_CALLS) else "" for code in codes]
        events = list(zip(pids, kinds, calls, map(slice, starts, ends), strict=True))
        parents = {
            result_of(text[span]) or -1: pid for pid, _, call, span in events if call in CLONES
        }
        threads.look_ahead(pids, parents)
        calls_so_far = np.cumsum(lines.kind == CALL_LINE)[turns].tolist()
        rows = lines.line[turns] + block.lines_before
        times = np.where(np.isnan(lines.time[turns]), rows * _SECONDS_A_LINE, lines.time[turns])
        states = []
        for event, frame, time in zip(events, calls_so_far, times.tolist(), strict=True):
            pid, kind, call, span = event
            thread = threads.find(pid)
            if kind == NOTICE_LINE:
                self._late.pop(thread.slot or 0, None)
                threads.notice(thread, text[span])
                states.append((-1, 0, 0))
                continue
            if kind == CALL_LINE and call:
                threads.enter(thread, call, text[span])
            if thread.slot is None:
                threads.open(thread)
                sightings.append(thread.sighting(frame - (kind == CALL_LINE), is_exec=False))
            context = programs.setdefault(thread.program, len(programs))
            states.append((thread.slot or 0, thread.owner, context))
            if kind == CALL_LINE:
                thread.call_frame = self._block, frame - 1
                late = self._late.pop(thread.slot or 0, ())
                effects += (effect._replace(frame=frame - 1) for effect in late)
            if call in _TOUCHING_CALLS:
                effects += self._effects(thread, call, text[span], kind == CALL_LINE, time)
            if call and threads.leave(thread, call, text[span]):
                sightings.append(thread.sighting(frame, is_exec=True))
        return states

    def _effects(
        self, thread: Thread, call: str, text: bytes, is_start: bool, time: float
    ) -> list[Effect]:
        if not is_start:
            text, thread.unfinished = thread.unfinished + text.partition(_RESUMED)[2], b""
        elif _UNFINISHED in text:
            thread.unfinished = text.partition(_UNFINISHED)[0]
            return []
        found, error = strace_effects.effects_of(call, text, thread.files)
        self._has_arguments = self._has_arguments or any(map(_is_named, found))
        if call in EXECS and thread.is_starting:  # the command did not run itself
            return []
        block, frame = thread.call_frame
        effects = self._filter.passed(found, thread.program, time, frame, error)
        if block == self._block:
            return effects
        self._late.setdefault(thread.slot or 0, []).extend(effects)
        return []

    def _start(self, first_pid: int) -> Threads:
        # A log called trace.1 with pids on its lines is a rotated one, not that of pid 1.
        if first_pid or self._family is None:
            return Threads(self._table, self._file, self._name, 0, {}, self._resolve)
        pid = _prefix_and_pid(self._file)[1]
        return Threads(self._table, self._file, self._name, pid, self._family, self._resolve)


def _is_named(touch: Touch) -> bool:
    """A log that was taken with `-e raw`, or cut down to names, has none."""
    return "/" in touch.object or ":" in touch.object


def _in_order(effects: list[Effect]) -> list[Effect]:
    return sorted(effects, key=lambda effect: effect.frame)


def _turns(pid: I32, is_event: Bool, order: I64) -> Bool:
    """Mark the lines whose state may differ from that of the line before, of the same pid."""
    is_turn = is_event.copy()
    is_turn[order[:1]] = True
    is_turn[order[1:]] |= is_event[order[:-1]] | (pid[order[1:]] != pid[order[:-1]])
    is_turn[1:] |= (pid[1:] == 0) & (pid[:-1] != 0)
    return is_turn


def _prefix_and_pid(path: str) -> tuple[str, int]:
    match = _PER_PID_FILE.fullmatch(path)
    return (match[1], int(match[2])) if match else ("", 0)


def _per_pid_files(files: Sequence[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for file in files:
        groups[_prefix_and_pid(file)[0]].append(file)
    return groups


def _births_in(files: Sequence[str], tokeniser: Tokeniser) -> dict[int, Birth]:
    """Read a family of files once ahead, since a child's may sort before its parent's."""
    births: dict[int, Birth] = {}
    for file in files if len(files) > 1 else ():
        log = StraceLog(StreamTable(), tokeniser, file, "", births)
        with Source(file) as source:
            for block in source.blocks():
                log.batch(block)
    return births
