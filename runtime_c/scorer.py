"""The chain of stages: batches in; scores, explained alerts and finished streams out."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from anrad.model_format.arrays import F32, F64, I32, U16
from anrad.model_format.detection import Detection
from anrad.model_format.errors import InputError
from anrad.model_format.frames import MAX_STREAMS, PLACE, Batch, Labels, context_at
from anrad.model_format.model import SCORE_ONE, TABLE, Model
from anrad.runtime_c.alert import Alert, Kind, severity
from anrad.runtime_c.decision import Decider, Totals
from anrad.runtime_c.encoder import Encoder
from anrad.runtime_c.lineage import LineageWatch, Surprise
from anrad.runtime_c.mix_watch import MixWatch, squashed
from anrad.runtime_c.native import Frames
from anrad.runtime_c.reasons import Explanation, Reason
from anrad.runtime_c.recall import Recall
from anrad.runtime_c.windows import Windower

_PIECE_SYMBOLS = 1 << 20  # bounds the tape, however large a batch is
_MOST_STRANGERS_NAMED = 20
_MIX_WEIGHT = 2  # in a stream's score, beside 1 for the network


class Scored(NamedTuple):
    scores: U16  # for each frame, out of SCORE_ONE
    alerts: list[Alert]
    ended: Totals  # for each of the batch's ended streams
    fullness: F32  # if it was asked for: how near each frame's buckets are to an alert, at 1


class Scorer:
    """Scores a feed's batches in order. How the frames are cut into batches changes nothing."""

    def __init__(
        self,
        model: Model,
        *,
        detection: Detection = Detection.COMBINED,
        scores_frames: bool = True,
        shows_fullness: bool = False,
        recall: Recall | None = None,
        warn: Callable[[str], None] = lambda _message: None,
    ) -> None:
        """Without `scores_frames`, the caller does not read the frames' scores."""
        self.model, self._shows_fullness = model, shows_fullness
        self.recall = recall or Recall(model)
        self._encoder = Encoder(model.features)
        edges = [network.edges for network in model.networks]
        self._windower = Windower(model.features, model.window, edges)
        decisions = [network.decision for network in model.networks]
        self._decider = Decider(decisions, len(model.features), model.window)
        self._network_of = {network.context: index for index, network in enumerate(model.networks)}
        self._strangers: set[str] = set()
        self._warn = warn
        self._lineage = LineageWatch(model)
        self._heeds_order = detection is not Detection.RSRNG
        self._mixes = None
        if model.networks[0].mixing and detection is not Detection.CONFABULATION:
            glances = scores_frames and not self._heeds_order
            self._mixes = MixWatch(model, self._encoder.names[0], scores_frames=glances)
        elif not self._heeds_order:
            raise InputError("only a model of system calls has the rsrng detector")
        # Imported only where needed, so that the agent for system calls stays small.
        self._envelopes = self._gauges = None
        if model.atlas and detection is Detection.COMBINED:
            from anrad.runtime_c.envelope_watch import EnvelopeWatch

            self._envelopes = EnvelopeWatch(model.atlas)
        if model.networks[0].gauges and detection is Detection.COMBINED:
            from anrad.runtime_c.gauge_watch import GaugeWatch

            self._gauges = GaugeWatch(model)

    @property
    def may_alert_late(self) -> bool:
        """Say whether a frame that has been scored may yet turn out to raise an alert."""
        return self._mixes is not None and self._mixes.has_open_streams

    def take_over(self, other: "Scorer") -> None:
        """Go on with another scorer's feed. Windows start afresh; processes stay known."""
        self._lineage = other._lineage
        self._lineage.use(self.model)

    def score(self, batch: Batch) -> Scored:
        frames = self._frames(batch)
        if self._shows_fullness:
            frames = frames._replace(fullness=np.zeros(len(batch.stream), np.float32))
        scores, alerts = self._score_order(batch, frames)
        has_lineage = bool(batch.sightings) or self._lineage.knows_processes
        if has_lineage and self._heeds_order:
            launches = [self._launch_alert(batch, own) for own in self._lineage.surprises(batch)]
            alerts = sorted([*launches, *alerts], key=lambda alert: alert.frame)
        if self._mixes:
            alerts = list(self._mixes.watch(batch, frames, alerts))
            scores = scores if self._heeds_order else self._mixes.frame_scores
        if self._envelopes:
            highest, alerts = self._envelopes.watch(batch, frames, alerts)
            scores = scores // 2 + highest // 2
        if self.model.reading.subject != TABLE:
            alerts = [self._placed(batch, alert) for alert in alerts]
        if has_lineage:
            alerts = self._with_lineage(batch, alerts)
        self._decider.count_alerts([alert.slot for alert in alerts])
        self._windower.forget(batch.ended)
        return Scored(scores, alerts, self._close(batch.ended), frames.fullness)

    def introspect(self, batch: Batch, frame: int) -> list[Reason]:
        """Give every lexicon that is tested on one frame of a batch that holds whole streams."""
        edges = [network.edges for network in self.model.networks]
        windower = Windower(self.model.features, self.model.window, edges)
        for start, frames in self._pieces(self._frames(batch)):
            windows, index = windower.lay(frames), frame - start
            if 0 <= index < len(frames.stream):
                one = windows._replace(positions=windows.positions[index : index + 1])
                window = one.copied(len(self.model.features), self.model.window)[0]
                network = int(frames.network[index])
                verdicts = self.recall.introspect(network, window)
                words = self._explanation(network, window, frames.values[index])
                tested = np.flatnonzero(verdicts["score"] >= 0).tolist()
                return [words.reason(lexicon, verdicts) for lexicon in tested]
        raise InputError(f"there is no frame {frame} among these {len(batch.stream)}")

    def _score_order(self, batch: Batch, whole: Frames) -> tuple[U16, list[Alert]]:
        scores = np.empty(len(batch.stream), np.uint16)
        alerts = []
        for start, frames in self._pieces(whole):
            windows = self._windower.lay(frames)
            piece = self.recall.score(windows, frames.network)
            if batch.is_offbeat is not None:
                piece[batch.is_offbeat[start : start + len(piece)]] = 0
            raised = [
                self._alert(batch, start + index, int(frames.network[index]))
                for index in self._decider.alerts(frames, piece, windows)
                if self._heeds_order
            ]
            if self._gauges:
                piece, raised = self._gauges.watch(batch, start, frames, piece, raised)
            scores[start : start + len(piece)] = piece
            alerts += raised
        return scores, alerts

    def _close(self, streams: Sequence[int]) -> Totals:
        totals = self._decider.close(streams)
        if not streams or not (self._mixes or self._envelopes or self._gauges):
            return totals
        evidence = self._heeds_order * totals.scores
        if self._mixes:
            evidence += _MIX_WEIGHT * self._mixes.close(streams)
        if second := self._envelopes or self._gauges:
            evidence += second.close(streams)
        # However long a stream is, an incident in it counts.
        return totals._replace(scores=squashed(evidence + (totals.alerts > 0)))

    def _placed(self, batch: Batch, alert: Alert) -> Alert:
        columns = ((name, batch.columns.get(name)) for name in PLACE)
        place = [
            (name, float(own[alert.frame])) for name, own in columns if isinstance(own, np.ndarray)
        ]
        return alert._replace(subject=self.model.reading.subject, place=tuple(place))

    def _frames(self, batch: Batch) -> Frames:
        size = len(batch.stream)
        if size and not 0 <= batch.stream.min() <= batch.stream.max() < MAX_STREAMS:
            raise InputError(f"more than {MAX_STREAMS:,} streams are open at once")
        return Frames.of(
            batch, self._networks(batch.context), self._encoder.encode(batch.columns, size)
        )

    def _pieces(self, whole: Frames) -> Iterator[tuple[int, Frames]]:
        step = max(1, _PIECE_SYMBOLS // (self.model.window * len(self.model.features)))
        for start in range(0, len(whole.stream), step):
            yield start, Frames._make(array[start : start + step] for array in whole)

    def _networks(self, context: Labels) -> I32:
        table = [self._network_of.get(name, 0) for name in context.names]
        # With envelopes, small contexts have no network, and the feed tells of new ones.
        if not self.model.atlas and (len(self._network_of) > 1 or "" not in self._network_of):
            self._mention_strangers(context)
        if not any(table):
            return np.zeros(len(context.codes), np.int32)
        return np.array([*table, 0], np.int32)[context.codes]

    def _mention_strangers(self, context: Labels) -> None:
        for code, name in enumerate(context.names):
            known = not name or name in self._network_of or name in self._strangers
            if not known and len(self._strangers) < _MOST_STRANGERS_NAMED and code in context.codes:
                self._strangers.add(name)
                self._warn(f"context {name} is new; the general network scores it")

    def _with_lineage(self, batch: Batch, alerts: list[Alert]) -> list[Alert]:
        kept = []
        for alert in alerts:
            process = alert.process or self._lineage.process_at(batch, alert.slot, alert.frame)
            if process is None:
                kept.append(alert)
            elif alert.kind is Kind.NEW_LAUNCH:
                self._lineage.note_alert(process, alert.slot, alert.first_row)
                kept.append(alert)
            elif not self._lineage.is_told(process, alert.slot, alert.first_row):
                is_plain = alert.kind is Kind.ANOMALY
                kind = self._lineage.kind_of_anomaly(process) if is_plain else alert.kind
                kept.append(alert._replace(process=process, kind=kind))
        self._lineage.finish(batch)
        return kept

    def _launch_alert(self, batch: Batch, surprise: Surprise) -> Alert:
        frame, process = surprise
        row, time = int(batch.row[frame]), float(batch.time[frame])
        text = f"{process.parent_program} started {process.program}, which it never did in training"
        return Alert(
            frame=frame,
            slot=int(batch.stream[frame]),
            stream=batch.streams[batch.stream[frame]],
            context=process.program,
            first_row=row,
            last_row=row,
            worst_row=row,
            frames=1,
            first_time=time,
            last_time=time,
            score=1.0,
            threshold=0.0,
            typical=0.0,
            severity="high",
            reasons=[Reason("lineage", 1.0, "", process.program, text)],
            process=process,
            kind=Kind.NEW_LAUNCH,
        )

    def _explanation(self, network: int, window: U16, values: F64) -> Explanation:
        features, names = self.model.features, self._encoder.names
        return Explanation(features, names, self.model.networks[network], window, values)

    def _alert(self, batch: Batch, frame: int, network: int) -> Alert:
        stream = int(batch.stream[frame])
        stretch = self._decider.stretch(stream)
        verdicts = self.recall.introspect(network, stretch.peak_window)
        words = self._explanation(network, stretch.peak_window, stretch.peak_values)
        typical = self.model.networks[network].decision.typical / SCORE_ONE
        return Alert(
            frame=frame,
            slot=stream,
            stream=batch.streams[stream],
            context=context_at(batch, frame),
            first_row=stretch.first_row,
            last_row=int(batch.row[frame]),
            worst_row=stretch.peak_row,
            frames=stretch.frames,
            first_time=stretch.first_time,
            last_time=float(batch.time[frame]),
            score=stretch.score,
            threshold=stretch.threshold,
            typical=typical,
            severity=severity(stretch.score, typical),
            reasons=words.outstanding(verdicts),
        )
