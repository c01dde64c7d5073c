"""Keeps a recording under its size limit by leaving out common work, never rare work.

The first quarter of the limit takes everything. After that a run of calls is kept if it holds a
rare pattern, or by a chance that falls to a quarter each time such samples have used another share
of the limit. So common work goes on being sampled for ever, within about half of the limit.
"""

import random

import numpy as np

from anrad.agent.recording.novelty import WINDOW, Judged, Novelty
from anrad.feeds.calls.runs import Run, batch_of_runs, runs_of
from anrad.model_format.arrays import U16
from anrad.model_format.effects import Effect
from anrad.model_format.frames import Batch, Labels, Sighting
from anrad.model_format.model import ABSENT, FIRST_VALUE

_WHOLE_SHARE = 1 / 4
_STEP_SHARE = 1 / 48
_MOST_LAUNCHES = 65536


class Thinner:
    def __init__(self, novelty: Novelty, limit: int, size: int) -> None:
        self._novelty, self._limit = novelty, limit
        self._random = random.Random(0)
        self._size = size
        # A recording that is continued goes on from where it had got to.
        self._sampled_bytes = max(size - _WHOLE_SHARE * limit, 0.0)
        self._sampled_calls = self._kept_calls = 0
        self._steps = int(self._sampled_bytes / (_STEP_SHARE * limit))
        self._launches: set[tuple[str, str, str]] = set()
        self._untold: dict[int, Sighting] = {}  # by stream, until one of its runs is kept
        self._left_out: dict[int, int] = {}  # calls since each stream's last kept run

    @property
    def is_thinning(self) -> bool:
        return self._size > _WHOLE_SHARE * self._limit

    def note_size(self, size: int) -> None:
        if size == self._size:
            return
        share = self._sampled_calls / max(self._kept_calls, 1)
        self._sampled_bytes += share * (size - self._size)
        self._size, self._sampled_calls, self._kept_calls = size, 0, 0
        steps = int(self._sampled_bytes / (_STEP_SHARE * self._limit))
        if steps > self._steps:
            self._steps = steps
            self._novelty.make_rare_again()  # so that a nightly job is there more than once

    def thin(self, batch: Batch, judged: Judged) -> Batch:
        if not self.is_thinning:
            return batch
        runs: list[Run] = []
        pieces: list[U16] = [np.zeros(0, np.uint16)]
        told: list[Sighting] = []
        waiting = list(reversed(batch.sightings))
        rare_before = np.append(0, judged.is_rare.cumsum())
        effects: list[Effect] = []
        coming = list(reversed(batch.effects or ()))
        start = kept = 0
        for run in runs_of(batch):
            while waiting and waiting[-1].frame <= start:
                told += self._hold_back(waiting.pop(), kept)
            its_effects = []
            while coming and coming[-1].frame < start + run.length:
                its_effects.append(coming.pop())
            is_rare = rare_before[start + run.length] > rare_before[start]
            if is_rare or self._random.random() < 0.25 ** (self._steps + 1):
                if run.slot in self._untold:
                    told.append(self._untold.pop(run.slot)._replace(frame=kept))
                pieces.append(self._with_history(run, judged, start))
                earlier = len(pieces[-1]) - run.length
                left_out = self._left_out.pop(run.slot, 0)
                gap = run.gap or left_out > earlier
                runs.append(
                    run._replace(length=len(pieces[-1]), first_row=run.first_row - earlier, gap=gap)
                )
                kept += len(pieces[-1])
                shift = kept - run.length - start
                effects += (effect._replace(frame=effect.frame + shift) for effect in its_effects)
                self._sampled_calls += 0 if is_rare else run.length
            else:
                self._left_out[run.slot] = self._left_out.get(run.slot, 0) + run.length
            start += run.length
        for sighting in reversed(waiting):
            told += self._hold_back(sighting, kept)
        for slot in batch.ended:
            self._untold.pop(slot, None)
            self._left_out.pop(slot, None)
        self._kept_calls += kept
        calls = Labels(
            np.concatenate(pieces) - np.int32(FIRST_VALUE), self._novelty.encoder.names[0]
        )
        thin = batch_of_runs(runs, calls, batch.context.names, told, batch.streams, batch.ended)
        return thin._replace(effects=None if batch.effects is None else effects)

    def _hold_back(self, sighting: Sighting, frame: int) -> list[Sighting]:
        """Tell of a process at once only if it is the first of its kind."""
        process = sighting.process
        kind = process.parent_program * sighting.is_exec, process.program, process.binary
        if kind in self._launches or len(self._launches) >= _MOST_LAUNCHES:
            self._untold[sighting.stream] = sighting
            return []
        self._launches.add(kind)
        self._untold.pop(sighting.stream, None)
        return [sighting._replace(frame=frame)]

    def _with_history(self, run: Run, judged: Judged, start: int) -> U16:
        """Put back the calls just before a run, so that its first windows are whole."""
        tape, positions = judged.windows
        first, wanted = int(positions[start]), min(self._left_out.get(run.slot, 0), WINDOW - 1)
        history = tape[first - wanted : first]
        return np.append(history[history != ABSENT], tape[positions[start : start + run.length]])
