"""anrad evidence: the frames around an alert."""

import argparse
import math
from collections.abc import Iterator

from anrad.agent.delivery.records import timestamp
from anrad.model_format.errors import printable
from anrad.model_format.frames import Batch, Column, Labels, context_at
from anrad.model_format.model import SCORE_ONE
from anrad.runtime_c.scorer import Scorer
from anrad.workbench.feedback.deployment import Deployment, Incident

_AROUND = 16  # frames
_MOST_AROUND_THE_WORST = 100


def run(options: argparse.Namespace) -> int:
    deployment = Deployment(options)
    incident = deployment.incident(options.id)
    file, scorer = deployment.needed_evidence(incident)[0], Scorer(deployment.stored.model)
    names: list[str] = []
    lines: list[list[str]] = []
    timeline: list[tuple[int, str]] = []  # each effect, with its line
    for batch in deployment.batches([file]):
        timeline += ((len(lines) + e.frame, printable(e.words())) for e in batch.effects or ())
        scores = scorer.score(batch).scores / SCORE_ONE
        names = names or list(batch.columns)
        lines += _lines(batch, scores.tolist(), incident, names)
    marked = [index for index, line in enumerate(lines) if line[0]] or [0]
    worst = next((index for index in marked if lines[index][0] == ">>"), marked[-1])
    first = max(marked[0] - _AROUND, worst - _MOST_AROUND_THE_WORST, 0)
    last = min(marked[-1] + _AROUND, worst + _MOST_AROUND_THE_WORST)
    shown = lines if options.all else lines[first : last + 1]
    table = [["", "time", "stream", "row", "context", "score", *map(printable, names)], *shown]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print(incident.headline)
    if timeline:
        before = sum(index < marked[0] for index, _ in timeline)
        near = timeline[max(before - _AROUND, 0) : before + _MOST_AROUND_THE_WORST]
        print(f"\n{len(timeline if options.all else near):,} of {len(timeline):,} effects")
        for index, words in timeline if options.all else near:
            mark, time, _, _, program, *_ = lines[index]
            print(f"{mark:<2}  {time}  {program.rpartition('/')[2]} {words}")
        print()
    print(
        f"{len(shown):,} of {len(lines):,} frames in {printable(str(file))}; > marks the alert's\n"
    )
    for line in table:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    return 0


def _lines(
    batch: Batch, scores: list[float], incident: Incident, names: list[str]
) -> Iterator[list[str]]:
    for frame, score in enumerate(scores):
        stream, row = printable(batch.streams[batch.stream[frame]].name), int(batch.row[frame])
        is_inside = stream == incident.stream and incident.first_row <= row <= incident.last_row
        yield [
            ">" * is_inside * (1 + (row == incident.worst_row)),
            (timestamp(batch.time[frame]) or "")[11:23],
            stream,
            str(row),
            printable(context_at(batch, frame)),
            f"{score:.2f}",
            *(_cell(batch.columns[name], frame) for name in names),
        ]


def _cell(column: Column, frame: int) -> str:
    if isinstance(column, Labels):
        return printable(column.names[column.codes[frame]]) if column.codes[frame] >= 0 else ""
    return "" if math.isnan(column[frame]) else f"{column[frame]:.8g}"
