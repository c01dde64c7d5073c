"""From what the user writes after --feed to the way in that it names."""

from urllib.parse import parse_qsl, urlsplit

from anrad.feeds.live.files import GrowingFile, StandardInput
from anrad.feeds.live.sockets import Gpsd, Listener
from anrad.feeds.live.transport import FeedOptions, Transport
from anrad.feeds.source import STDIN
from anrad.model_format.errors import AnradError

_LOOPBACK = "127.0.0.1"
_GPSD_PORT = 2947
_FORMS = "-, a path, unix:///PATH, tcp://:PORT, gpsd://[HOST], can://socketcan/can0 or https://..."


def transport_for(address: str, options: FeedOptions) -> Transport:
    if "://" not in address:
        return StandardInput("standard input") if address == STDIN else GrowingFile(address)
    try:
        parts = urlsplit(address)
        host, port = parts.hostname or _LOOPBACK, parts.port
    except ValueError:
        raise AnradError(f"the feed's address is not valid; give {_FORMS}") from None
    if parts.scheme in ("http", "https"):
        from anrad.feeds.live.http import PolledUrl

        return PolledUrl(address, options)
    if parts.scheme == "can" and parts.path[1:]:
        from anrad.feeds.live.can_bus import CanBus

        return CanBus(address, parts.netloc, parts.path[1:], dict(parse_qsl(parts.query)))
    if parts.scheme == "gpsd":
        return Gpsd(address, (host, port or _GPSD_PORT))
    if parts.scheme == "tcp" and port:
        return Listener(address, (host, port))
    if parts.scheme == "unix" and parts.path and not parts.netloc:
        return Listener(address, parts.path)
    raise AnradError(
        f"a feed that starts {parts.scheme}:// is not whole, or not known; give {_FORMS}"
    )
