"""Lets some frames of a feed through, so that what is left is still a true feed."""

import numpy as np

from anrad.model_format.arrays import Bool, firsts
from anrad.model_format.frames import Batch, Sighting, frames_at
from anrad.runtime_c.native import grown


class FrameFilter:
    """A frame after a dropped one gets a gap. A process is told with its first frame that is kept,
    and its launch only if that frame is its very first."""

    def __init__(self) -> None:
        self._has_dropped = np.zeros(0, bool)  # the stream's latest frame
        self._untold: dict[int, Sighting] = {}

    def apply(self, batch: Batch, keep: Bool) -> Batch:
        self._has_dropped = grown(self._has_dropped, len(batch.streams))
        order = batch.stream.argsort(kind="stable")
        slots, is_kept = batch.stream[order], keep[order]
        is_first, gap = firsts(slots), batch.gap.copy()
        gap[order] |= np.where(is_first, self._has_dropped[slots], ~np.roll(is_kept, 1))
        is_last = np.roll(is_first, -1)
        self._has_dropped[slots[is_last]] = ~is_kept[is_last]
        self._has_dropped[list(batch.ended)] = False

        active = {*slots[is_first].tolist(), *(sighting.stream for sighting in batch.sightings)}
        waiting = [self._untold.pop(slot) for slot in sorted(active & self._untold.keys())]
        told, kept = [], np.flatnonzero(keep)
        superseded_at: dict[int, int] = {}
        for seen in reversed([*waiting, *batch.sightings]):
            frames = order[slice(*slots.searchsorted(np.array([0, 1], np.int32) + seen.stream))]
            until = superseded_at.get(seen.stream)
            frames = frames[
                (frames >= seen.frame) & (frames < (len(keep) if until is None else until))
            ]
            superseded_at[seen.stream] = seen.frame
            seen = seen._replace(is_exec=seen.is_exec and bool(keep[frames[:1]].all()))
            if len(frames := frames[keep[frames]]):
                told.append(seen._replace(frame=int(kept.searchsorted(frames[0]))))
            elif until is None:
                self._untold[seen.stream] = seen._replace(frame=0)
        for slot in batch.ended:
            self._untold.pop(slot, None)
        told.sort(key=lambda sighting: sighting.frame)
        return frames_at(batch._replace(gap=gap), kept)._replace(ended=batch.ended, sightings=told)
