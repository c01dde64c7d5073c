"""Live input from a CAN bus, through python-can. Nothing is ever sent."""

import time
from collections.abc import Iterator
from typing import Any

import can

from anrad.feeds.can_frames import SCHEMA
from anrad.feeds.can_logs import record_of
from anrad.feeds.inlet import PATIENCE_SECONDS, Inlet, Intake, StoppedError
from anrad.feeds.sheet import sheets_of_records
from anrad.feeds.source import Source
from anrad.model_format.errors import AnradError
from anrad.model_format.model import CAN


class CanBus(Inlet):
    def __init__(self, label: str, interface: str, channel: str, settings: dict[str, str]) -> None:
        super().__init__(label)
        if interface not in can.VALID_INTERFACES:
            raise AnradError(f"{label}: python-can has no such interface; try can://socketcan/can0")
        self._settings: dict[str, Any] = {"fd": True} if interface == "socketcan" else {}
        self._settings |= {name: can.util.cast_from_string(own) for name, own in settings.items()}
        self._settings |= {"interface": interface, "channel": channel}

    def serve(self, intake: Intake) -> None:
        with can.Bus(ignore_config=True, **self._settings) as bus:
            source = Source(self.label, lambda _most: b"")
            for sheet in sheets_of_records(source, CAN, SCHEMA, _records(bus, intake)):
                intake.put(sheet, may_wait=False)  # a bus does not, and would drop frames unseen
        raise StoppedError


def _records(bus: can.BusABC, intake: Intake) -> Iterator[tuple[Any, ...] | None]:
    while not intake.stopping.is_set():
        due = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < due and (message := bus.recv(PATIENCE_SECONDS)) is not None:
            yield record_of(0, message)
        yield None
