"""Runs pure tasks on the local cores. Results come back in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import repeat
from typing import Any

_MOST_PARSERS = 3  # more would only wait for the stages after them
_MOST_JOBS, _MOST_LOCAL_JOBS = 16, 3  # at once; each holds a context's counts


class Workers:
    """Threads. The tasks are numpy, Arrow and C, which let the others run."""

    is_local = True

    def __init__(self, most: int = 1024) -> None:
        self._width = min(len(os.sched_getaffinity(0)), most)
        self.cores = self._width  # of this host, that its caller may use
        self._threads = ThreadPoolExecutor(self._width)

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)

    def map[Label, Result](
        self, function: Callable[..., Result], tasks: Iterable[tuple[Label, tuple[Any, ...]]]
    ) -> Iterator[tuple[Label, Result]]:
        """Each task is a label and the arguments. Only a few are held at a time."""
        running: deque[tuple[Label, Any]] = deque()
        for label, arguments in tasks:
            running.append((label, self._submit(function, arguments)))
            while len(running) > self._most_running():
                yield running[0][0], self._result(running.popleft()[1])
        while running:
            yield running[0][0], self._result(running.popleft()[1])

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        return function(*arguments)

    def lead[Result](
        self, job: Callable[[int, "Workers"], Result], indexes: Sequence[int]
    ) -> Iterator[Result]:
        """Do numbered jobs, which hand tasks to the workers that they are given. Several run at
        once, so that no worker is idle while a job waits for one task."""
        most = min(self._width, len(indexes), _MOST_LOCAL_JOBS if self.is_local else _MOST_JOBS)
        if most < 2:
            yield from map(job, indexes, repeat(self))
            return
        leaders = ThreadPoolExecutor(most)
        try:
            yield from leaders.map(job, indexes, repeat(self))
        finally:  # after a failure, the others end as they find the workers closed
            leaders.shutdown(wait=False, cancel_futures=True)

    def share[Result](
        self, job: Callable[[int, "Workers"], Result], indexes: Sequence[int]
    ) -> Iterator[Result]:
        """Like `lead`, for light jobs that change nothing outside themselves."""
        if self.is_local:  # threads would only pass the interpreter's lock about
            return map(job, indexes, repeat(self))
        return self.lead(job, indexes)

    def _most_running(self) -> int:
        return self._width

    def _submit(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return self._threads.submit(function, *arguments)

    def _result(self, future: Future[Any]) -> Any:
        return future.result()


class _Inline(Workers):
    """For work that is a task already, or must not read ahead."""

    def map[Label, Result](
        self, function: Callable[..., Result], tasks: Iterable[tuple[Label, tuple[Any, ...]]]
    ) -> Iterator[tuple[Label, Result]]:
        return ((label, function(*arguments)) for label, arguments in tasks)


INLINE: Workers = _Inline(1)


def parsed_ahead[Block, Result](
    parse: Callable[[Block], Result], blocks: Iterable[Block], is_live: bool
) -> Iterator[tuple[Block, Result]]:
    """Parse a file's next blocks while the last is in use. A live feed's may never come."""
    if is_live:
        yield from ((block, parse(block)) for block in blocks)
        return
    with closing(Workers(_MOST_PARSERS)) as workers:
        yield from workers.map(parse, ((block, (block,)) for block in blocks))
