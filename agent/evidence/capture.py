"""Keeps the frames around each alert, as a recording named by the alert's id."""

import json
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from anrad.agent.delivery.records import alert_record
from anrad.agent.evidence.folder import RecordingFolder
from anrad.feeds.recordings.format import Part
from anrad.feeds.recordings.frames import batch_of, part_bytes, part_of
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.model_format.arrays import I64, Array
from anrad.model_format.detection import Detection
from anrad.model_format.detectors import lineage
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import Batch, Sighting, frames_at
from anrad.runtime_c.alerting.alert import Alert, Kind

# For system calls, and for any other frames.
_BYTES_HELD = 1 << 19, 1 << 24
_FRAMES_AFTER = 4096, 256

_FRAMES_BEFORE = 64
_BYTES_A_PART = 2048  # besides its arrays
_LONGEST_STRETCH = 20_000
_LONGEST_SECONDS = 600.0
_MOST_OPEN = 32
_BURST, _A_SECOND = 200.0, 5.0  # so that a flood of alerts cannot hold up the scoring


def evidence_folder(log: str) -> str:
    return f"{log}.evidence"


@dataclass(eq=False)
class _Capture:
    alert: Alert
    owner: int  # if the alert is about a whole process
    writer: RecordingWriter
    wanted: int  # more frames
    ends: float
    has_told_process: bool = False

    def members(self, stream: Array, owner: Array) -> I64:
        return np.flatnonzero(owner == self.owner if self.owner else stream == self.alert.slot)


class Evidence:
    def __init__(self, log: str, size: int) -> None:
        self._files = RecordingFolder(evidence_folder(log), size)
        self._held: deque[Part] = deque()
        self._held_bytes = 0
        self._captures: list[_Capture] = []
        self._allowance, self._allowed_at = _BURST, time.monotonic()

    def take(self, batch: Batch, numbered: Sequence[tuple[Alert, int]]) -> None:
        part = part_of(batch)._replace(sightings=())
        try:
            for capture in list(self._captures):
                self._go_on(capture, batch, 0)
            for alert, sequence in numbered:
                if self._is_allowed():
                    self._begin(alert, sequence, batch, bool(part.columns))
        except (AnradError, OSError):
            self.close()  # a file that lacks a chunk cannot go on
            raise
        finally:
            self._hold(part)

    def tick(self) -> None:
        for capture in list(self._captures):
            if time.monotonic() >= capture.ends:
                self._finish(capture)

    def close(self) -> None:
        while self._captures:
            self._finish(self._captures[0])

    def _hold(self, part: Part) -> None:
        while self._held_bytes > _BYTES_HELD[bool(part.columns)]:
            self._held_bytes -= part_bytes(self._held.popleft()) + _BYTES_A_PART
        self._held.append(part)
        self._held_bytes += part_bytes(part) + _BYTES_A_PART

    def _is_allowed(self) -> bool:
        now = time.monotonic()
        self._allowance = min(self._allowance + _A_SECOND * (now - self._allowed_at), _BURST)
        self._allowed_at, is_allowed = now, self._allowance >= 1
        self._allowance -= is_allowed
        return is_allowed

    def _begin(self, alert: Alert, sequence: int, batch: Batch, is_feed: bool) -> None:
        if len(self._captures) == _MOST_OPEN:
            self._finish(self._captures[0])
        owner = alert.process.pid if alert.process and alert.detector == Detection.RSRNG else 0
        ends = time.monotonic() + _LONGEST_SECONDS
        record, writer = alert_record(alert, ""), self._files.start(str(sequence))
        record["event"]["sequence"] = sequence
        record["host"]["hostname"] = alert.stream.host_or_local
        writer.alert = json.dumps(record)  # so that the file can be accepted without its log
        capture = _Capture(alert, owner, writer, _FRAMES_AFTER[is_feed], ends)
        self._captures.append(capture)
        wanted = min(alert.frames, _LONGEST_STRETCH) + _FRAMES_BEFORE
        places = capture.members(batch.stream, batch.owner)
        pieces = [frames_at(batch, places[places <= alert.frame][-wanted:])]
        wanted -= len(pieces[0].stream)
        for part in reversed(self._held):
            if not wanted or alert.slot in part.ended:  # the slot was another stream's before
                break
            if len(capture.members(part.stream, part.owner)):
                earlier = batch_of(part, part.stream, (), batch.streams, ())
                places = capture.members(earlier.stream, earlier.owner)[-wanted:]
                pieces.append(frames_at(earlier, places))
                wanted -= len(places)
        for piece in reversed(pieces):
            self._write(capture, piece)
        self._go_on(capture, batch, alert.frame + 1)

    def _go_on(self, capture: _Capture, batch: Batch, start: int) -> None:
        places = capture.members(batch.stream, batch.owner)
        places = places[places >= start][: capture.wanted]
        capture.wanted -= len(places)
        if len(places):
            self._write(capture, frames_at(batch, places))
        capture.writer.flush()
        if not capture.wanted or capture.alert.slot in batch.ended:
            self._finish(capture)

    def _write(self, capture: _Capture, piece: Batch) -> None:
        alert = capture.alert
        if not len(piece.stream):
            return
        if alert.process and not capture.has_told_process:
            is_launch = (alert.detector, alert.kind) == (lineage.NAME, Kind.NEW_LAUNCH)
            is_program = np.array([*piece.context.names, ""], object) == alert.process.program
            is_alerting = (piece.stream == alert.slot) & is_program[piece.context.codes]
            frames = np.flatnonzero(is_alerting & (piece.row >= is_launch * alert.first_row))
            if len(frames) or (is_launch and piece.row[-1] == alert.first_row):  # or its exec's
                frame = int(frames[0]) if len(frames) else len(piece.row)
                sighting = Sighting(frame, alert.slot, alert.process, is_launch)
                piece, capture.has_told_process = piece._replace(sightings=[sighting]), True
        capture.writer.add(piece)

    def _finish(self, capture: _Capture) -> None:
        self._captures.remove(capture)
        self._files.finish(capture.writer)
