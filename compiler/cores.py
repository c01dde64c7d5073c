"""The local cores, for a command: only a process of anrad's own may fork."""

import os
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from typing import Any

from anrad.feeds.workers import INLINE, Workers
from anrad.model_format.errors import AnradError

_FEWEST_JOBS = 2  # for each process
_MOST_PROCESSES = 16

_job: Callable[[int, Workers], Any]  # in a child


class Cores(Workers):
    """Small arrays keep the interpreter's lock, so light jobs need processes and not threads."""

    def share[Result](
        self, job: Callable[[int, Workers], Result], indexes: Sequence[int]
    ) -> Iterator[Result]:
        processes = min(self.cores, len(indexes) // _FEWEST_JOBS, _MOST_PROCESSES)
        if processes < 2 or not (pool := _pool(processes, job)):
            yield from super().share(job, indexes)
            return
        try:
            with warnings.catch_warnings(action="ignore"):  # of other threads, which are idle
                results = pool.map(_do, indexes)
            yield from results
        except BrokenExecutor as error:
            raise AnradError("a process of the compiler was killed; is memory short?") from error
        finally:
            pool.shutdown(cancel_futures=True)


def _pool(processes: int, job: Callable[[int, Workers], Any]) -> Executor | None:
    """Forked, they inherit the job with all that it refers to."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        return ProcessPoolExecutor(processes, get_context("fork"), _adopt, (job,))
    except (OSError, NotImplementedError):  # no semaphores, as without /dev/shm
        return None


def _adopt(job: Callable[[int, Workers], Any]) -> None:
    global _job
    _job = job
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _do(index: int) -> Any:
    return _job(index, INLINE)
