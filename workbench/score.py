"""anrad score: scores as CSV, for each stream or each frame."""

import argparse
import re
import sys
from contextlib import closing

import numpy as np

from anrad.agent.delivery.records import alert_record
from anrad.feeds.formats import DATE_ORDERS
from anrad.feeds.stored import StoredFeed
from anrad.model_format.detection import Detection
from anrad.model_format.errors import printable, tell
from anrad.model_format.frames import Batch, Stream
from anrad.model_format.model import SCORE_ONE
from anrad.model_format.storage import load
from anrad.runtime_c.scorer import Scored, Scorer
from anrad.runtime_cuda.backends import open_recall
from anrad.workbench.held_lines import HeldLines

_FORMULA_STARTS = ("=", "+", "-", "@")
_HARMLESS = re.compile(r"[-+]?[\d.]*")


def run(options: argparse.Namespace) -> int:
    model = load(options.model, training=False).model
    feed = StoredFeed.for_model(options.paths, model, options.format, tell)
    if options.dates:
        feed.job.reading = feed.job.reading._replace(day_first=DATE_ORDERS[options.dates])
    detection, per_frame = Detection(options.detector), options.per == "frame"
    recall = open_recall(options.backend, model, tell)
    scorer = Scorer(model, detection=detection, scores_frames=per_frame, recall=recall, warn=tell)
    header = "file,stream,row,score,alert\n" if per_frame else "file,stream,frames,score,alerts\n"
    frame_lines, alerts, repeats, first = _FrameLines() if per_frame else None, 0, 0, ""
    with closing(HeldLines(sys.stdout)) as held:
        for batch in feed:
            scored = scorer.score(batch)
            sys.stdout.write(header)
            header, alerts = "", alerts + len(scored.alerts)
            repeats += sum(alert.is_repeat for alert in scored.alerts)
            if scored.alerts and not first:
                first = alert_record(scored.alerts[0], "")["message"]
            if frame_lines is None:
                sys.stdout.write(_stream_lines(batch, scored))
                continue
            held.mark(alert.frame for alert in scored.alerts if alert.frame < 0)
            held.add(frame_lines.of(batch, scored), len(batch.stream), scorer.may_alert_late)
    if alerts:
        sys.stdout.flush()
        counts = f"{alerts - repeats:,}" + f", and {repeats:,} repeats" * bool(repeats)
        tell(f"alerts: {counts}; `anrad report` explains them all. The first is {first}")
    return 0


def _stream_lines(batch: Batch, scored: Scored) -> str:
    totals = zip(batch.ended, *(column.tolist() for column in scored.ended), strict=True)
    return "".join(
        f"{_cells(batch.streams[slot])}{frames},{score:.6f},{alerts}\n"
        for slot, frames, score, alerts in totals
    )


class _FrameLines:
    """Joins ready-made pieces, since formatting each line would cost more than scoring it."""

    def __init__(self) -> None:
        self._small_rows = np.array(list(map(str, range(10_000))), object)
        self._endings = np.empty(SCORE_ONE + 1, object)
        self._has_ending = np.zeros(SCORE_ONE + 1, bool)

    def of(self, batch: Batch, scored: Scored) -> str:
        scores = scored.scores
        for score in set(scores[~self._has_ending[scores]].tolist()):
            self._endings[score] = f",{score / SCORE_ONE:.6f},0\n"
            self._has_ending[score] = True
        stream, row, endings = batch.stream, batch.row, self._endings[scores]
        for alert in scored.alerts:
            if alert.frame >= 0:
                endings[alert.frame] = endings[alert.frame][:-2] + "1\n"
        if batch.unscored:
            row = np.append(row, batch.unscored.row)
            order = row.argsort(kind="stable")
            stream, row = np.append(stream, batch.unscored.stream)[order], row[order]
            endings = np.append(endings, np.full(len(row) - len(scores), ",,0\n", object))[order]
        starts = np.empty(len(batch.streams), object)
        for slot in np.flatnonzero(np.bincount(stream)).tolist():
            starts[slot] = _cells(batch.streams[slot])
        pieces = np.empty((len(row), 3), object)
        pieces[:, 0], pieces[:, 2] = starts[stream], endings
        pieces[:, 1] = self._small_rows.take(row, mode="clip")
        is_large = row >= len(self._small_rows)
        pieces[is_large, 1] = list(map(str, row[is_large].tolist()))
        return "".join(pieces.ravel().tolist())


def _cells(stream: Stream) -> str:
    return f"{_cell(stream.file)},{_cell(stream.name)},"


def _cell(text: str) -> str:
    """Write users' text so that neither a CSV reader nor a spreadsheet takes it for more."""
    text = printable(text)
    if text.startswith(_FORMULA_STARTS) and not _HARMLESS.fullmatch(text):
        text = "'" + text
    if "," in text or '"' in text or ";" in text:
        return '"' + text.replace('"', '""') + '"'
    return text
