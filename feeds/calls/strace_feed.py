"""System calls, live, from a command run under strace, for hosts that do not permit BPF."""

import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress

from anrad.feeds.calls.strace import StraceLog, new_tokeniser
from anrad.feeds.live.targets import Losses, Target
from anrad.feeds.source import Block
from anrad.feeds.streams import StreamTable
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch

# The tracer goes into the background (-DD), so that the child is the command itself, and gets its
# signals and gives its own status. Paths are resolved (-y), and no data or environment is read.
_DECODED = "clone3,openat2,connect,bind,sendto,sendmsg,sendmmsg"
_FLAGS = ["-DD", "-I2", "-f", "-q", "-ttt", "-y", "-s0", f"-everbose={_DECODED}", "-esignal=none"]
_READ_BYTES = 1 << 16
_MOST_READS = 32
_PARTING_SECONDS = 2.0  # for strace's last lines


class StraceFeed:
    name = "strace"
    sees_io_uring = False

    def __init__(self, target: Target) -> None:
        strace = shutil.which("strace")
        if strace is None:
            raise AnradError("strace, the other way to trace a command, is not installed")
        self._label = target.label
        self._folder = tempfile.TemporaryDirectory()
        path = os.path.join(self._folder.name, "calls")
        os.mkfifo(path, 0o600)
        self._pipe = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        self._has_ended = False
        self._table = StreamTable()
        self._log = StraceLog(self._table, new_tokeniser(), "", "", resolve=_executable)
        self._rest = b""
        self._lines = 0
        self._command = [strace, *_FLAGS, "-o", path, "--", *target.command]
        self.child: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        self.child = subprocess.Popen(self._command, close_fds=False)

    def close(self) -> None:
        os.close(self._pipe)
        self._folder.cleanup()

    def fileno(self) -> int:
        return self._pipe

    def read(self, *, sweep: bool) -> Iterator[Batch]:
        pieces = [self._rest]
        with suppress(BlockingIOError):
            for _ in range(_MOST_READS):
                pieces.append(os.read(self._pipe, _READ_BYTES))
                if not pieces[-1]:  # strace has left, or has yet to open the pipe
                    self._has_ended = self._log.had_lines or len(pieces) > 2
                    break
        text, line_end, self._rest = b"".join(pieces).rpartition(b"\n")
        if line_end:
            yield self._log.batch(Block("strace", text + line_end, self._lines))
            self._lines += text.count(b"\n") + 1

    def finish(self) -> Iterator[Batch]:
        yield from self.read(sweep=True)
        self._let_go()
        deadline = time.monotonic() + _PARTING_SECONDS
        while not self._has_ended and time.monotonic() < deadline:
            select.select([self._pipe], [], [], 0.1)
            yield from self.read(sweep=True)
        self._log.close()
        yield self._log.batch(Block("strace", self._rest + b"\n", self._lines))
        if not self._log.had_lines:
            raise AnradError("strace traced nothing; ptrace may not be permitted here")

    def _let_go(self) -> None:
        """End the tracer, or it would go on slowing any daemon that the command has left."""
        for pid in self._log.live_pids():
            with suppress(OSError), open(f"/proc/{pid}/status") as status:
                tracer = int(status.read().partition("TracerPid:")[2].split()[0])
                with open(f"/proc/{tracer}/cmdline") as line:
                    if self._folder.name in line.read():
                        os.kill(tracer, signal.SIGTERM)

    def is_over(self) -> bool:
        return self._has_ended or (self.child is not None and self.child.poll() is not None)

    def losses(self) -> Losses:
        return Losses()  # strace holds the command up instead

    def matching(self) -> dict[str, bool]:
        return {self._label: True}


def _executable(path: str, depth: int = 4) -> str:
    """Name a program as the kernel does: with links followed, and a script by its interpreter."""
    if depth and os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            line = file.readline(256)
            if line.startswith(b"#!") and line[2:].split():
                return _executable(os.fsdecode(line[2:].split()[0]), depth - 1)
    return os.fsencode(os.path.realpath(path)).decode(errors="backslashreplace")
