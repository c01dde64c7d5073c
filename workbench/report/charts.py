"""The report's pictures."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from anrad.model_format.arrays import F64
from anrad.model_format.detectors.confabulation import networks_of
from anrad.model_format.model import Model
from anrad.runtime_c.alerting.reasons import amount
from anrad.runtime_c.detectors.confabulation.reasons import cell_name, lexicon_name
from anrad.workbench.report.excerpts import Excerpt
from anrad.workbench.report.incidents import Incidents
from anrad.workbench.report.survey import Survey
from anrad.workbench.report.svg import WIDTH, Axes, label, short, svg, text

_LEFT = 250  # room for the names of lexicons; charts share it, so that their frames line up
_PLOT = WIDTH - _LEFT - 10
_ROW = 15
_EXCERPT, _TRACE = 720, 100  # the width of an excerpt, and the height of a column in it
MOST_LEXICONS = 40
_HEAT_COLUMNS = 250
_SHADES = 8
_SCALE = [(score, f"{score:g}") for score in (0, 0.5, 1)]


def moment(seconds: float) -> str:
    is_dated = 0 <= seconds < 2e11
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}" if is_dated else ""


def scores_chart(survey: Survey) -> str:
    bins = survey.bins
    at, span = bins["at"], (0.0, float(bins["at"][-1]))
    scores = Axes(_LEFT, 10, _PLOT, 150, span)
    evidence = Axes(_LEFT, 185, _PLOT, 110, span, (0, 1.1))
    is_timed = bool((np.diff(bins["time"]) >= 0).all() and moment(bins["time"][0]))
    ticks = [
        (float(mark["at"]), moment(mark["time"]) if is_timed else f"frame {mark['at'] + 1:,}")
        for mark in bins[np.unique(np.linspace(0, len(bins) - 1, 4).astype(int))]
    ]
    raised = at[bins["alerts"] > 0]
    parts = [
        scores.grid([], _SCALE),
        label(0, 80, "score: highest and mean"),
        scores.line("peak", at, bins["peak"]),
        scores.line("mean", at, bins["sum"] / bins["frames"]),
        evidence.grid(ticks, [(0, "0"), (1, "threshold")]),
        label(0, 250, "evidence for an alert"),
        evidence.line("threshold", span, [1, 1]),
        evidence.line("mean", at, bins["fullness"].clip(max=1.1)),
        evidence.dots("alert", raised, np.ones(len(raised))),
    ]
    return svg("Scores over time", 322, parts)


def excerpt_chart(excerpt: Excerpt) -> str:
    row, time, *_ = excerpt.rows
    is_timed = bool(np.isfinite(time).all() and moment(time[0]) and time[-1] > time[0])
    across, parts = time if is_timed else row.astype(float), []
    span, traces = (float(across[0]), float(across[-1])), excerpt.traces()
    ticks = [(end, moment(end) if is_timed else f"row {end:,.0f}") for end in span]
    for number, (name, expected, values, (low, high)) in enumerate(traces):
        known = np.concatenate([values, low, high])
        known = known[np.abs(known) < 1e300]
        ends = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
        axes = Axes(70, 22 + _TRACE * number, _EXCERPT - 80, _TRACE - 32, span, ends)
        marks = [(end, amount(end, ends[1] - ends[0])) for end in dict.fromkeys(ends)]
        parts += [
            label(70, axes.top - 7, f"{short(name, 60)}; shaded: {expected}"),
            axes.area("band", across, low, high),
            axes.grid(ticks * (number == len(traces) - 1), marks),
            axes.line("threshold", [across[excerpt.at]] * 2, ends),
            axes.line("mean", across, values),
        ]
    return svg("Measurements around the alert", _TRACE * len(traces) + 16, parts, _EXCERPT)


def alerts_chart(incidents: Incidents) -> str:
    times, scores, thresholds = map(
        np.array, (incidents.times, incidents.scores, incidents.thresholds)
    )
    span = float(times.min()), float(times.max())
    counts, edges = np.histogram(times, 150, (span[0], max(span[1], span[0] + 1)))
    span, most = (span[0], float(edges[-1])), int(counts.max())
    number = Axes(_LEFT, 10, _PLOT, 90, span, (0, most))
    highest = max(1.0, float(np.nanmax(scores, initial=0)))
    level = Axes(_LEFT, 125, _PLOT, 130, span, (0, highest))
    shown = slice(None, None, len(times) // 5000 + 1)
    parts = [
        number.grid([], [(0, "0"), (most, f"{most:,}")]),
        label(0, 60, "alerts written"),
        number.line("mean", edges.repeat(2), [0, *counts.repeat(2), 0]),
        level.grid([(second, moment(second)) for second in np.linspace(*span, 4).tolist()], _SCALE),
        label(0, 185, "score, in red, and"),
        label(0, 200, "threshold of each"),
        level.dots("limit", times[shown], thresholds[shown]),
        level.dots("alert", times[shown], scores[shown]),
    ]
    return svg("Alerts over time", 282, parts)


def heat_map(model: Model, survey: Survey) -> str:
    bins, lexicons = survey.bins, networks_of(model)[0].lexicons
    starts = np.unique(np.linspace(0, len(bins), _HEAT_COLUMNS, endpoint=False).astype(int))
    heat = np.maximum.reduceat(bins["lexicons"], starts).T
    shown = np.sort(np.argsort(-heat.std(axis=1), kind="stable")[:MOST_LEXICONS]).tolist()
    width, parts = _PLOT / len(starts), []
    for place, lexicon in enumerate(shown):
        name = lexicon_name(lexicons[lexicon], model.features)
        parts.append(label(_LEFT - 8, place * _ROW + 12, name, "end", most=38))
        shades = np.rint(heat[lexicon] ** 2 * _SHADES)
        for shade in np.unique(shades[shades > 0]).tolist():
            lefts = _LEFT + width * np.flatnonzero(shades == shade)
            cells = "".join(f"M{x:.1f} {place * _ROW}h{width:.2f}v14h-{width:.2f}z" for x in lefts)
            parts.append(f'<path class="heat" opacity="{shade / _SHADES}" d="{cells}"/>')
    return svg("Heat map of lexicons", len(shown) * _ROW + 4, parts)


def roc_chart(evaluations: Sequence[tuple[str, dict[str, Any]]]) -> str:
    axes, ticks = (
        Axes(60, 10, 360, 360),
        [(share, f"{share:.0%}") for share in (0, 0.25, 0.5, 0.75, 1)],
    )
    parts = [axes.grid(ticks, ticks), axes.line("grid", [0, 1], [0, 1])]
    parts += [label(240, 410, "false alarms", "middle"), label(70, 28, "detected")]
    for number, (name, facts) in enumerate(evaluations):
        kind, y = f"curve c{number % 5}", 20 + 20 * number
        parts.append(axes.line(kind, *np.array(facts["roc"], float).T))
        parts.append(f'<path class="{kind}" d="M450 {y}h24"/>')
        parts.append(label(482, y + 4, f"{facts['roc_auc']:.3f}  {name}", most=70))
    return svg("ROC curves", 420, parts)


def tracks_chart(usual: list[F64], alerting: list[F64], spots: F64, in_degrees: bool) -> str:
    everything = np.concatenate([*usual, *alerting, spots])
    # A few wild positions must not shrink the map to a dot, but every alert is on it.
    core = np.concatenate([np.quantile(everything, [0.002, 0.998], axis=0), spots])
    low, high = core.min(axis=0), core.max(axis=0)
    metres = np.array([math.cos(math.radians(low[1])), 1]) * 111_195 if in_degrees else np.ones(2)
    size = np.array([WIDTH, 640])
    scale = max(float(((high - low) * metres / size).max()) * 1.08, 0.05)  # metres a pixel
    x, y = ((low + high) / 2 + np.outer([-0.5, 0.5], size * scale / metres)).T.tolist()
    axes, bar = (
        Axes(0, 0, WIDTH, 640, tuple(x), tuple(y)),
        10 ** math.floor(math.log10(200 * scale)),
    )
    parts = [
        *(axes.line("track", *track.T) for track in usual),
        *(axes.line("track alerting", *track.T) for track in alerting),
        axes.dots("alert", *spots.T),
        f'<path class="mean" d="M10 630h{bar / scale:.1f}"/>',
        label(10, 622, f"{bar:,} m"),
    ]
    return svg("Tracks of vehicles", 640, parts)


def network_picture(model: Model) -> str:
    lexicons = networks_of(model)[0].lexicons[:MOST_LEXICONS]
    cells = sorted({cell for lexicon in lexicons for cell in lexicon.supports})
    height = max(len(cells), len(lexicons), 2) * _ROW + 30
    lefts = {cell: 30 + (height - 30) * (n + 0.5) / len(cells) for n, cell in enumerate(cells)}
    parts = [label(_LEFT, 12, "SUPPORTS", "end"), label(650, 12, "LEXICONS THAT THEY PREDICT")]
    for cell, y in lefts.items():
        parts.append(label(_LEFT, y + 4, cell_name(cell, model.features), "end", most=38))
    for number, lexicon in enumerate(lexicons):
        y, name = (
            30 + (height - 30) * (number + 0.5) / len(lexicons),
            lexicon_name(lexicon, model.features),
        )
        links = "".join(
            f"M258 {lefts[support]:.0f}C450 {lefts[support]:.0f} 450 {y:.0f} 642 {y:.0f}"
            for support in lexicon.supports
        )
        title = f"<title>{text(name)}: {len(lexicon.keys):,} symbols</title>"
        parts.append(
            f'<g>{title}<path class="link" d="{links}"/>{label(650, y + 4, name, most=54)}</g>'
        )
    return svg("The learned network", height, parts)
