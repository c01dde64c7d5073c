"""Tells systemd how the service is, as sd_notify(3) specifies."""

import os
import socket
from contextlib import suppress

from anrad.model_format.errors import printable


class Notifier:
    def __init__(self) -> None:
        # Taken out of the environment, so that a command that the agent starts cannot speak for it.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address

    def send(self, **states: object) -> None:
        if not self._address:
            return
        text = "\n".join(f"{name}={printable(str(value))}" for name, value in states.items())
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(text.encode(), socket.MSG_DONTWAIT, self._address)
