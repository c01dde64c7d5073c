"""What a report shows of scored input, gathered in bounded memory."""

import numpy as np

from anrad.model_format.arrays import F64, Array, firsts
from anrad.model_format.detectors.confabulation import networks_of
from anrad.model_format.frames import Batch
from anrad.model_format.model import SCORE_ONE, VEHICLES, Model
from anrad.runtime_c.detectors.confabulation.recall import Recall
from anrad.runtime_c.detectors.confabulation.windows import Windower, Windows
from anrad.runtime_c.scorer import Scored

_MOST_BINS = 1000
_PIECE_FRAMES = 1 << 13
_MOST_TRACKS = 300
_TRACK_POINTS = 150
_POINTS_AROUND_AN_ALERT = 20


class Survey:
    """Frames fall into bins in input order. When there are too many, each two become one."""

    def __init__(self, model: Model) -> None:
        self._model, general = model, networks_of(model)[0]
        self._recall = Recall(model, threads=1)
        self._windower = Windower(model.features, model.window, [general.edges])
        fields = [(name, float) for name in ("frames", "sum", "peak", "fullness", "time", "alerts")]
        self.bins = np.zeros(0, [("at", int), *fields, ("lexicons", float, len(general.lexicons))])
        self.frames, self._width = 0, 1
        self.tracks: list[F64] = []
        self.alerting_tracks: list[F64] = []

    def add(self, batch: Batch, scored: Scored) -> None:
        size = len(batch.stream)
        frames = scored.frames.in_one_context()
        while (self.frames + size) // self._width >= _MOST_BINS:
            self._width *= 2
        for start in range(0, size, _PIECE_FRAMES):
            piece = slice(start, start + _PIECE_FRAMES)
            windows = self._windower.lay(frames.part(piece))
            fresh = self._binned(
                windows, scored.scores[piece], frames.fullness[piece], batch.time[piece]
            )
            self.bins = _merged(np.append(self.bins, fresh), self._width)
            self.frames += len(windows.positions)
        self._windower.forget(batch.ended)
        for alert in scored.alerts:
            at = self.bins["at"].searchsorted(self.frames - size + alert.frame, "right") - 1
            self.bins["alerts"][at] += 1
            self.bins["fullness"][at] = max(self.bins["fullness"][at], 1)
        if self._model.reading.subject == VEHICLES and size:
            self._add_tracks(batch, scored)

    def _binned(self, windows: Windows, scores: Array, fullness: Array, time: F64) -> Array:
        """Each bin shows the general network's lexicons on its worst frame."""
        places = self.frames + np.arange(len(scores))
        starts = np.flatnonzero(firsts(places // self._width))
        bins = np.zeros(len(starts), self.bins.dtype)
        bins["at"], bins["time"] = places[starts], time[starts]
        bins["frames"] = np.diff(starts, append=len(scores))
        bins["sum"] = np.add.reduceat(scores / SCORE_ONE, starts)
        bins["peak"] = np.maximum.reduceat(scores, starts) / SCORE_ONE
        bins["fullness"] = np.maximum.reduceat(fullness, starts)
        worst = starts + np.array(
            [stretch.argmax() for stretch in np.split(scores, starts[1:])], int
        )
        chosen = windows._replace(positions=windows.positions[worst])
        copies = chosen.copied(len(self._model.features), self._model.window)
        verdicts = [self._recall.introspect(0, window) for window in copies]
        bins["lexicons"] = np.maximum(verdicts, 0) / SCORE_ONE
        return bins

    def _add_tracks(self, batch: Batch, scored: Scored) -> None:
        names = ("longitude", "latitude") if "latitude" in batch.columns else ("x", "y")
        places = np.column_stack([np.asarray(batch.columns[name]) for name in names])
        order = batch.stream.argsort(kind="stable")
        runs = np.split(order, np.flatnonzero(firsts(batch.stream[order]) | batch.gap[order])[1:])
        room = _MOST_TRACKS - len(self.tracks)
        for run in runs[:: len(runs) // max(room, 1) + 1][:room]:
            self.tracks.append(places[run[:: len(run) // _TRACK_POINTS + 1]])
        run_of = np.empty(len(order), int)
        run_of[order] = np.repeat(np.arange(len(runs)), list(map(len, runs)))
        for alert in scored.alerts[: _MOST_TRACKS - len(self.alerting_tracks)]:
            run = runs[run_of[alert.frame]]
            at = int(run.searchsorted(alert.frame))
            around = run[max(at - _POINTS_AROUND_AN_ALERT, 0) : at + _POINTS_AROUND_AN_ALERT]
            self.alerting_tracks.append(places[around])


def _merged(bins: Array, width: int) -> Array:
    groups = bins["at"] // width
    starts = np.flatnonzero(firsts(groups))
    merged: Array = bins[np.lexsort((-bins["peak"], groups))[starts]]
    merged["at"], merged["time"] = bins["at"][starts], bins["time"][starts]
    for name in "frames", "sum", "alerts":
        merged[name] = np.add.reduceat(bins[name], starts)
    merged["fullness"] = np.maximum.reduceat(bins["fullness"], starts)
    return merged
