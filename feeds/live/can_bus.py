"""Live input from a CAN bus, through python-can. Not even an acknowledgement is sent."""

import time
from collections.abc import Iterator
from typing import Any

import can

from anrad.feeds.can.framer import SCHEMA
from anrad.feeds.can.python_can import record_of
from anrad.feeds.live.transport import PATIENCE_SECONDS, RowSink, StoppedError, Transport
from anrad.feeds.row_group import row_groups_of_records
from anrad.feeds.source import Source
from anrad.model_format.errors import AnradError
from anrad.model_format.model import CAN

# An adapter in its usual mode acknowledges frames and, at a wrong bitrate, destroys them.
LISTEN_ONLY: dict[str, dict[str, Any]] = {
    **{name: {"listen_only": True} for name in ("slcan", "vector", "nixnet")},
    **{name: {"state": can.BusState.PASSIVE} for name in ("pcan", "systec")},
    "kvaser": {"driver_mode": False},
    "cantact": {"monitor": True},
    "seeedstudio": {"operation_mode": "silent"},
    # These open no adapter. Whoever did has chosen its mode.
    **{name: {} for name in ("socketcan", "socketcand", "virtual", "udp_multicast")},
}


class CanBus(Transport):
    def __init__(self, label: str, interface: str, channel: str, settings: dict[str, str]) -> None:
        super().__init__(label)
        if interface not in can.VALID_INTERFACES:
            raise AnradError(f"{label}: python-can has no such interface; try can://socketcan/can0")
        self._settings: dict[str, Any] = {"fd": True} if interface == "socketcan" else {}
        self._settings |= {
            name: can.util.cast_from_string(setting) for name, setting in settings.items()
        }
        if not self._settings.pop("acknowledge", False):
            if interface not in LISTEN_ONLY:
                raise AnradError(
                    f"{label}: python-can cannot make this adapter only listen; use it through "
                    "SocketCAN, or add acknowledge=true if it may act on the bus"
                )
            self._settings |= LISTEN_ONLY[interface]
        self._settings |= {"interface": interface, "channel": channel}

    def serve(self, sink: RowSink) -> None:
        with can.Bus(ignore_config=True, **self._settings) as bus:
            source = Source(self.label, lambda _most: b"")
            for row_group in row_groups_of_records(source, CAN, SCHEMA, _records(bus, sink)):
                # A bus does not wait, and would drop frames unseen.
                sink.put(self.label, row_group, may_wait=False)
        raise StoppedError


def _records(bus: can.BusABC, sink: RowSink) -> Iterator[tuple[Any, ...] | None]:
    while not sink.stopping.is_set():
        due = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < due and (message := bus.recv(PATIENCE_SECONDS)) is not None:
            yield record_of(0, message)
        yield None
