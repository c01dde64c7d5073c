"""Drives a live feed into a consumer until a signal, the time limit or the command's end."""

import math
import os
import select
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from anrad.agent.service.notify import Notifier
from anrad.feeds.live.targets import LiveFeed

_TICK_SECONDS = 0.25  # the longest that a call waits to be scored
_TICKS_A_NOTICE = 8
_STOPS = (signal.SIGTERM, signal.SIGINT)


class Consumer[Piece](Protocol):
    def start(self, feed: LiveFeed[Any], /) -> None: ...

    def take(self, piece: Piece, /) -> None: ...

    def tick(self) -> bool:
        """Do what time asks for. Say whether to go on."""

    def reload(self) -> None: ...

    def stop(self) -> None: ...

    def status(self) -> str: ...


class _Signals:
    """Turns signals into bytes on a pipe, so that they are handled between batches."""

    def __init__(self) -> None:
        self.descriptor, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in (*_STOPS, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, lambda _number, _frame: None)

    def take(self) -> bytes:
        with suppress(BlockingIOError):
            return os.read(self.descriptor, 256)
        return b""


def drive[Feed: LiveFeed[Any]](
    open_feed: Callable[[], Feed],
    prepare: Callable[[Feed], Consumer[Any]],
    duration: float = math.inf,
) -> int:
    """Return the command's exit status, or 0. Nothing is started if `prepare` fails."""
    notifier, signals = Notifier(), _Signals()
    feed = open_feed()
    try:
        consumer = prepare(feed)
        feed.start()
    except BaseException:
        feed.close()
        raise
    try:
        consumer.start(feed)
        notifier.send(READY=1, STATUS=consumer.status())
        _loop(feed, consumer, signals, notifier, duration)
        notifier.send(STOPPING=1)
        for piece in feed.finish():
            consumer.take(piece)
    finally:
        feed.close()
        consumer.stop()
    return _wait_for_command(feed, signals)


def _loop(
    feed: LiveFeed[Any],
    consumer: Consumer[Any],
    signals: _Signals,
    notifier: Notifier,
    duration: float,
) -> None:
    poller = select.poll()
    poller.register(feed.fileno(), select.POLLIN)
    poller.register(signals.descriptor, select.POLLIN)
    next_tick, deadline, ticks = time.monotonic(), time.monotonic() + duration, 0
    while True:
        ready = dict(poller.poll(max(next_tick - time.monotonic(), 0) * 1000))
        received = signals.take() if signals.descriptor in ready else b""
        if _pass_on_stops(feed, received) and not feed.child:
            return
        if signal.SIGHUP in received:
            consumer.reload()
        is_tick = time.monotonic() >= next_tick
        is_idle = True
        for piece in feed.read(sweep=is_tick):
            consumer.take(piece)
            is_idle = False
        if is_tick:
            next_tick, ticks = time.monotonic() + _TICK_SECONDS, ticks + 1
            if not consumer.tick() or time.monotonic() >= deadline:
                return
            if ticks % _TICKS_A_NOTICE == 0:
                notifier.send(WATCHDOG=1, STATUS=consumer.status())
        if (is_tick or received or is_idle) and feed.is_over():
            return


def _pass_on_stops(feed: LiveFeed[Any], received: bytes) -> bool:
    stops = [number for number in _STOPS if number in received]
    if feed.child and stops:
        feed.child.send_signal(stops[0])
    return bool(stops)


def _wait_for_command(feed: LiveFeed[Any], signals: _Signals) -> int:
    """A command goes on, untraced, after a recording has ended."""
    if feed.child is None:
        return 0
    while (status := feed.child.poll()) is None:
        select.select([signals.descriptor], [], [])
        _pass_on_stops(feed, signals.take())
    return status if status >= 0 else 128 - status
