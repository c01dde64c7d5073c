"""The leaky buckets of envelopes and gauges, which also keep an incident to one alert."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from anrad.model_format.arrays import F32, U8
from anrad.model_format.frames import Batch, context_at
from anrad.runtime_c._native import ffi, lib
from anrad.runtime_c.alert import Alert, severity
from anrad.runtime_c.native import Frames, grown, pointer, struct_dtype
from anrad.runtime_c.reasons import MOST_REASONS, Reason

_CALM_FRAMES = 16


class Buckets:
    def __init__(self, leaks: Sequence[float], capacities: Sequence[float]) -> None:
        self._leaks, self._capacities = ffi.new("double[]", leaks), ffi.new("double[]", capacities)
        fields = len(leaks), _CALM_FRAMES, self._leaks, self._capacities
        self._buckets = ffi.new("anrad_buckets *", fields)
        self._levels = np.zeros((0, len(leaks)), struct_dtype(ffi.typeof("anrad_level")))
        self._incidents = np.zeros(0, struct_dtype(ffi.typeof("anrad_incident")))

    @property
    def fullest(self) -> float:
        return float(self._incidents["worst"].max(initial=0))

    def is_at_rest(self, stream: int) -> bool:
        """Say whether a frame that scores 0 would change nothing. For a single bucket."""
        own = self._buckets
        return not (own.levels[stream].level or own.incidents[stream].calm_needed)

    def fill(
        self, frames: Frames, scores: F32, weights: F32, raised: U8
    ) -> Iterator[tuple[int, int]]:
        """Yield each frame that raises an alert, and its bucket. See anrad_fill."""
        self._reserve(int(frames.stream.max(initial=0)))
        arrays = pointer(scores), pointer(weights), pointer(raised)
        arguments, index = (self._buckets, frames.as_struct(), *arrays), -1
        while (index := lib.anrad_fill(*arguments, index + 1)) < len(weights):
            yield index, self._buckets.overflowed

    def alerts(
        self,
        batch: Batch,
        start: int,
        frames: Frames,
        scores: F32,
        weights: F32,
        others: Sequence[Alert],
        reasons: Callable[[int, int | None], list[Reason]],
        detector: str,
    ) -> list[Alert]:
        """Give the alerts of the batch's frames from `start` on, with those `others` that are news.

        `reasons` takes an index into `frames`, and the bucket that overflowed there, if one did.
        """
        raised, alerts = np.zeros(len(weights), np.uint8), []
        raised[[other.frame - start for other in others]] = 1
        for index, bucket in self.fill(frames, scores, weights, raised):
            alert = self._alert(batch, start + index, bucket)
            how_bad = severity(float(np.nan_to_num(scores[bucket, index])), 0)
            alerts.append(
                alert._replace(severity=how_bad, reasons=reasons(index, bucket), detector=detector)
            )
        for other in others:
            if raised[other.frame - start]:
                # Where these agree with the network, their words are the plainer.
                plain = reasons(other.frame - start, None)
                rest = [
                    own for own in other.reasons if all(own.lexicon != p.lexicon for p in plain)
                ]
                alerts.append(other._replace(reasons=[*plain, *rest][:MOST_REASONS]))
        return sorted(alerts, key=lambda alert: alert.frame)

    def close(self, streams: Sequence[int]) -> F32:
        """Give how full each stream's buckets have been, and free their places."""
        self._reserve(max(streams, default=0))
        slots = np.asarray(streams, np.intp)
        worst: F32 = self._incidents["worst"][slots]
        self._levels[slots] = self._incidents[slots] = 0
        return worst

    def _alert(self, batch: Batch, frame: int, bucket: int) -> Alert:
        slot, row = int(batch.stream[frame]), int(batch.row[frame])
        stretch, leak = self._levels[slot, bucket], self._leaks[bucket]

        def mean_at(level: float) -> float:
            return float(leak + level * (1 - leak) / stretch["weight"])

        return Alert(
            frame=frame,
            slot=slot,
            stream=batch.streams[slot],
            context=context_at(batch, frame),
            first_row=int(stretch["first_row"]),
            last_row=row,
            worst_row=row,
            frames=int(stretch["frames"]),
            first_time=float(stretch["first_time"]),
            last_time=float(batch.time[frame]),
            score=mean_at(float(stretch["level"])),
            threshold=mean_at(self._capacities[bucket]),
            typical=0.0,
            severity="",
            reasons=[],
        )

    def _reserve(self, stream: int) -> None:
        if stream >= len(self._incidents):
            self._levels = grown(self._levels, stream + 1)
            self._incidents = grown(self._incidents, stream + 1)
            self._buckets.levels = ffi.from_buffer("anrad_level[]", self._levels)
            self._buckets.incidents = ffi.from_buffer("anrad_incident[]", self._incidents)
