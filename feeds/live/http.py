"""Live input from a URL that is polled, such as a GTFS-realtime feed."""

import io
import ipaddress
import os
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from anrad.feeds.live.transport import (
    CONNECT_SECONDS,
    FeedOptions,
    RowSink,
    StoppedError,
    Transport,
)
from anrad.feeds.source import BLOCK_BYTES, Source
from anrad.model_format.errors import AnradError

KEY = "{key}"
_LARGEST_ANSWER = 64 << 20
_LONGEST_PAUSE = 3600.0


class PolledUrl(Transport):
    def __init__(self, url: str, options: FeedOptions) -> None:
        parts = urlsplit(url)
        # Without the query and the user, where someone may have written a key.
        super().__init__(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}")
        self._url, self._options, self._not_before = url, options, 0.0
        if "@" in parts.netloc:
            raise AnradError(f"{self.label}: give a password with key_file and key_header instead")
        has_place = KEY in url or bool(options.key_header)
        if has_place != bool(options.key_file):
            raise AnradError(
                f"{self.label}: a key needs key_file, and either key_header or {KEY} in the URL"
            )
        if has_place and parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
            raise AnradError(f"{self.label}: the key would travel in the clear; use https")

    def open(self) -> None:
        self._key()

    def serve(self, sink: RowSink) -> None:
        while True:
            due = time.monotonic() + self._options.poll
            try:
                sink.read_source(self.label, Source(self.label, io.BytesIO(self._fetch()).read))
            except AnradError as error:
                # Not raised, so that a failing server is asked no more often than a sound one.
                sink.fail(self.label, str(error))
            if sink.stopping.wait(max(due, self._not_before) - time.monotonic()):
                raise StoppedError

    def _key(self) -> str:
        """Read it each time, so that a new key needs no restart."""
        if not (path := os.path.expandvars(self._options.key_file)):
            return ""
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                key = file.read(BLOCK_BYTES).strip()
        except OSError as error:
            raise AnradError(f"{path}: the key cannot be read: {error.strerror}") from error
        if not (key and key.isascii() and key.isprintable()):
            raise AnradError(f"{path}: should hold one line, the key")
        return key

    def _fetch(self) -> bytes:
        """Errors say only what is known to be harmless: a server may repeat the key in any text."""
        key, deadline = self._key(), time.monotonic() + CONNECT_SECONDS
        try:
            request = Request(self._url.replace(KEY, quote(key, safe="")))
            request.add_header("User-Agent", "anrad")
            if self._options.key_header:  # a redirect may lead to another host
                request.add_unredirected_header(self._options.key_header, key)
            with build_opener(_Redirects(key, self._options.key_header)).open(
                request, timeout=CONNECT_SECONDS
            ) as answer:
                data = bytearray()
                while piece := answer.read1(BLOCK_BYTES):
                    data += piece
                    if len(data) > _LARGEST_ANSWER or time.monotonic() > deadline:
                        raise AnradError("the answer is over 64 MiB, or takes over 30 seconds")
                if getattr(answer, "length", None):
                    raise AnradError("the answer was cut short")
        except HTTPError as error:
            error.close()
            self._not_before = time.monotonic() + _seconds_until(error.headers["Retry-After"] or "")
            raise AnradError(f"the server answered with status {error.code}") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = error.reason if isinstance(error, URLError) else error
            raise AnradError(getattr(cause, "strerror", None) or type(cause).__name__) from None
        if key and any(spelling.encode() in data for spelling in (key, quote(key, safe=""))):
            raise AnradError("the answer repeats the key, so it was not read; is the key right?")
        return bytes(data)


class _Redirects(HTTPRedirectHandler):
    """A key's header stays with its own server, and nothing leads a key out of TLS."""

    def __init__(self, key: str, header: str) -> None:
        self._key, self._header = key, header

    def redirect_request(self, request: Request, *given: Any) -> Request | None:
        following = super().redirect_request(request, *given)
        if following is None or not self._key:
            return following
        old, new = urlsplit(request.full_url), urlsplit(following.full_url)
        if new.scheme != "https" and (
            old.scheme == "https" or not _is_loopback(new.hostname or "")
        ):
            given[0].close()
            raise AnradError("it redirects to where the key would travel in the clear")
        has_key = request.has_header(self._header.capitalize())
        if has_key and (old.scheme, old.netloc.lower()) == (new.scheme, new.netloc.lower()):
            following.add_unredirected_header(self._header, self._key)
        return following


def _seconds_until(retry_after: str) -> float:
    """RFC 9110 allows seconds or a date."""
    with suppress(ValueError, OverflowError):
        if retry_after.strip().isdecimal():
            return min(float(retry_after), _LONGEST_PAUSE)
        return min(parsedate_to_datetime(retry_after).timestamp() - time.time(), _LONGEST_PAUSE)
    return 0.0


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
