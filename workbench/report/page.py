"""The report as one page. It has no script, and fetches nothing."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from importlib.resources import files
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from anrad.model_format.detectors.confabulation import networks_of
from anrad.model_format.errors import some
from anrad.model_format.model import Model
from anrad.workbench.evaluate import summary
from anrad.workbench.report import charts
from anrad.workbench.report.incidents import Group, Incidents
from anrad.workbench.report.survey import Survey
from anrad.workbench.report.svg import short, text

_MOST_GROUPS_SHOWN = 300
_HOSTS_IN_VIEW, _MOST_IDS_SHOWN = 8, 5
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Findings(NamedTuple):
    sources: Sequence[str]
    incidents: Incidents
    model: Model | None
    survey: Survey | None
    evaluations: Sequence[tuple[str, dict[str, Any]]]
    shows_alerts: bool


def page(findings: Findings) -> str:
    style = files("anrad.workbench.report").joinpath("report.css").read_text()
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width"><title>anrad report</title>'
        f"<style>{style}</style><h1>anrad report</h1>"
        f"<p>{text(short(', '.join(findings.sources), 300))}. Times are UTC.</p>"
        f"{''.join(_sections(findings))}</html>\n"
    )


def _sections(findings: Findings) -> Iterator[str]:
    _, incidents, model, survey, evaluations, shows_alerts = findings
    if shows_alerts:
        yield _incidents(incidents)
    if survey:
        note = (
            f"{survey.frames:,} frames in input order. Evidence builds while scores stay high, "
            "and a dot marks an alert."
        )
        yield _section("Scores", note, charts.scores_chart(survey))
    elif incidents.alerts:
        yield _section("Alerts over time", "", charts.alerts_chart(incidents))
    if model and survey:
        note = f"How wrong each lexicon was, on the worst frames. {_some_of(model)}"
        yield _section("Lexicons", note, charts.heat_map(model, survey))
    if incidents.warnings:
        latest, hosts = incidents.latest_warnings, incidents.troubled_hosts
        rows = [
            f"<td class=tight>{text(action)}<td class=tight>{count:,}<td>{text(latest[action])}"
            + _hosts({host: {} for host in hosts[action]})
            for action, count in incidents.warnings.most_common(50)
        ]
        yield _section("Troubles", "", _table(["Kind", "Times", "The latest"], rows))
    tracks = (survey.tracks, survey.alerting_tracks) if survey else ([], [])
    spots = np.array(incidents.places).reshape(-1, 2)
    if tracks[0] or len(spots := spots[np.isfinite(spots).all(axis=1)]):
        in_degrees = incidents.in_degrees or bool(model and "latitude" in dict(model.reading.roles))
        note = "A sample of the tracks. Those that alerted are red, with a dot at the alert."
        yield _section("Tracks", note, charts.tracks_chart(*tracks, spots, in_degrees))
    if evaluations:
        yield _evaluations(evaluations)
    if model:
        note = f"[-1] is one frame earlier. {_some_of(model)}"
        yield _section("The learned network", note, charts.network_picture(model))


def _some_of(model: Model) -> str:
    count = len(networks_of(model)[0].lexicons)
    network = "the general network" if len(model.contexts) > 1 else "the network"
    return f"This shows {min(count, charts.MOST_LEXICONS)} of {network}'s {count:,} lexicons."


def _incidents(incidents: Incidents) -> str:
    groups = incidents.worst_first()
    if not groups:
        return _section("Incidents", "There were no alerts.", "")
    note = f"{incidents.alerts:,} alerts in {len(groups):,} groups, by source and first reason."
    if len(hosts := {host for _, group in groups for host in group.ids}) > 1:
        note += f" They are from {len(hosts):,} hosts."
    if len(groups) > _MOST_GROUPS_SHOWN:
        note += f" These are the worst {_MOST_GROUPS_SHOWN}."
    if any(group.excerpt for _, group in groups):
        note += " A chart shows a column around the first alert, against its expected band."
    rows = (_row(*group) for group in groups[:_MOST_GROUPS_SHOWN])
    return _section("Incidents", note, _table(["Severity", "Alerts", "When", "What"], rows))


def _row(severity: str, group: Group) -> str:
    when = "<br>".join(dict.fromkeys(map(charts.moment, (group.first, group.last))))
    first, *rest = starmap(_example, group.examples)
    more = _folded("more of them", rest)
    more += _folded("examples of the repeats", list(starmap(_example, group.repeats)))
    if group.excerpt:
        more = charts.excerpt_chart(group.excerpt) + more
    if moments := "".join(f"<li>{text(time)} {text(words)}" for time, words in group.timeline):
        more = f"<ol class=timeline>{moments}</ol>{more}"
    return (
        f'<td class="tight {severity}">{severity}<td class=tight>{group.count:,}'
        f"<td class=tight>{when}<td><b>{text(short(group.who, 120))}</b>: "
        f"{text(short(group.what, 120))}{_hosts(group.ids)}{first}{more}"
    )


def _hosts(ids: Mapping[str, Collection[int]]) -> str:
    named = [
        f"<b>{text(host)}</b> {some([f'#{n}' for n in sorted(own)], _MOST_IDS_SHOWN)}".rstrip()
        for host, own in sorted(ids.items())
        if host
    ]
    if not named:
        return ""
    count = f"{len(named):,} hosts: " if len(named) > 1 else ""
    shown, rest = "; ".join(named[:_HOSTS_IN_VIEW]), named[_HOSTS_IN_VIEW:]
    more = _folded(f"the other {len(rest):,}", [f"<p>{'; '.join(rest)}</p>"] * bool(rest))
    return f"<div class=hosts>on {count}{shown}{more}</div>"


def _example(teller: str, words: str) -> str:
    return f"<p>{text(f'{teller}: {words}' if teller else words)}</p>"


def _folded(title: str, parts: Sequence[str]) -> str:
    return f"<details><summary>{title}</summary>{''.join(parts)}</details>" if parts else ""


def _evaluations(evaluations: Sequence[tuple[str, dict[str, Any]]]) -> str:
    summaries = [dict(summary(facts)) for _, facts in evaluations]
    measures = dict.fromkeys(name for summary in summaries for name in summary)
    rows = (
        f"<th>{text(name)}" + "".join(f"<td>{text(summary.get(name, ''))}" for summary in summaries)
        for name in measures
    )
    table = _table(["", *(name for name, _ in evaluations)], rows)
    note = "Incidents, delays and false alerts are at the model's own thresholds."
    return _section("Evaluation", note, charts.roc_chart(evaluations) + table)


def _section(title: str, note: str, body: str) -> str:
    return f"<section><h2>{title}</h2><p>{text(note)}</p>{body}</section>"


def _table(heads: Iterable[str], rows: Iterable[str]) -> str:
    head = "".join(f"<th>{text(head)}" for head in heads)
    return f"<table><thead><tr>{head}<tbody>{''.join(f'<tr>{row}' for row in rows)}</table>"
