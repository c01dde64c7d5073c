"""A mute for planned work: a file beside the log, which says until when."""

import argparse
import json
import os
import time
from contextlib import suppress
from typing import NamedTuple

from anrad.agent.config import config_of, seconds_of
from anrad.agent.delivery.records import Record, notice, timestamp
from anrad.model_format.atomic import write_atomically
from anrad.model_format.errors import AnradError, tell

_LONGEST_SECONDS = 7 * 86_400
_LONGEST_REASON = 200


class Order(NamedTuple):
    start: float
    until: float
    reason: str


_OFF = Order(0.0, 0.0, "")


def mute(options: argparse.Namespace) -> int:
    path = _path(config_of(options.agent).alerts)
    seconds = 0 if options.time == "off" else seconds_of(options.time, options.time)
    if seconds > _LONGEST_SECONDS:
        raise AnradError("a mute lasts at most 7d; give a shorter time")
    order = Order(time.time(), time.time() + seconds, options.reason[:_LONGEST_REASON])
    write_atomically(path, json.dumps(order._asdict()).encode(), is_exposed=True)
    tell(
        f"muted until {timestamp(order.until)}; alerts are still logged" if seconds else "not muted"
    )
    return 0


def _path(log: str) -> str:
    return log and f"{log}.mute"


class Mute:
    """A bad file is no mute, and neither is one from the future, as after the clock went back."""

    def __init__(self, log: str) -> None:
        self._path, self._order = _path(log), _OFF

    @property
    def until(self) -> float:
        return self._order.until

    def change(self) -> Order | None:
        order = _OFF
        with suppress(OSError, ValueError, TypeError):
            if os.path.isfile(self._path):
                with open(self._path) as file:
                    given = Order(**json.loads(file.read(4096)))
                if given.start <= time.time() < given.until <= given.start + _LONGEST_SECONDS + 1:
                    order = given
        return None if order == self._order else order

    def apply(self, order: Order) -> Record:
        """Give the notice of the change."""
        self._order = order
        if not order.until:
            return notice("unmuted", "alerts go to the collectors again")
        message = f"alerts are only logged until {timestamp(order.until)}"
        return notice("muted", message + f": {order.reason}" * bool(order.reason), "warning")
