"""Live input from standard input, a named pipe, or a file that grows."""

import os
import stat
import threading

from anrad.feeds.live.transport import PATIENCE_SECONDS, RowSink, StoppedError, Transport, arrivals
from anrad.feeds.source import BLOCK_BYTES, STDIN, Source

_BYTES_COMPARED = 4096


class StandardInput(Transport):
    is_finite = True

    def serve(self, sink: RowSink) -> None:
        sink.read_source(self.label, Source(STDIN, arrivals(0, sink.stopping)))


class GrowingFile(Transport):
    """Reads what is added from now on, and each file that takes this one's place."""

    def open(self) -> None:
        # So far, and no further, it was written before the agent started.
        self._backlog = os.path.getsize(self.label) if os.path.isfile(self.label) else 0

    def serve(self, sink: RowSink) -> None:
        while True:
            descriptor = os.open(self.label, os.O_RDONLY | os.O_NONBLOCK)
            try:
                sink.read_source(self.label, self._source(descriptor, sink.stopping))
                self._backlog = 0
            except Exception:
                self._backlog = os.fstat(descriptor).st_size  # or it would all be scored again
                raise
            finally:
                os.close(descriptor)

    def _source(self, descriptor: int, stopping: threading.Event) -> Source:
        if stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            return Source(self.label, arrivals(descriptor, stopping))

        last = b""  # the bytes before the place that is read next

        def read(most: int) -> bytes:
            nonlocal last
            while True:
                # Looked at first, so that the last lines before a rotation are still read.
                is_replaced, is_stopping = self._is_replaced(descriptor), stopping.is_set()
                start, data = os.lseek(descriptor, 0, os.SEEK_CUR), os.read(descriptor, most)
                if os.pread(descriptor, len(last), start - len(last)) != last:
                    return b""  # it has been cut short, or written over
                if data or is_replaced:
                    last = (last + data[-_BYTES_COMPARED:])[-_BYTES_COMPARED:]
                    return data
                if is_stopping:
                    raise StoppedError
                stopping.wait(PATIENCE_SECONDS)

        def skip_backlog(taken: int) -> bool:
            nonlocal last
            start = max(self._backlog - BLOCK_BYTES, 0)
            before = os.pread(descriptor, self._backlog - start, start)
            before = before[: before.rfind(b"\n") + 1]
            if start + len(before) <= taken:
                return False
            last = before[-_BYTES_COMPARED:]
            return bool(os.lseek(descriptor, start + len(before), os.SEEK_SET))

        return Source(self.label, read, skip_backlog)

    def _is_replaced(self, descriptor: int) -> bool:
        opened = os.fstat(descriptor)
        try:
            named = os.stat(self.label)
        except FileNotFoundError:
            return False
        # A writer goes on with the old file until it has been told of the new one.
        return not os.path.samestat(opened, named) and named.st_size > 0
