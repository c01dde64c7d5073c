"""anrad report: one HTML page from alert logs, a model with input to score, or evaluations."""

import argparse
import json
import os
import re
from pathlib import Path
from typing import Any

from anrad.agent.delivery.records import alert_record, trouble_record
from anrad.feeds.source import STDIN, Source
from anrad.feeds.stored import StoredFeed
from anrad.model_format.atomic import check_writable, write_atomically
from anrad.model_format.detectors import gauge
from anrad.model_format.errors import InputError, tell
from anrad.model_format.model import ModelFile
from anrad.model_format.storage import MAGIC, load
from anrad.runtime_c.scorer import Scorer
from anrad.workbench.evaluate import summary
from anrad.workbench.report.charts import roc_chart
from anrad.workbench.report.excerpts import Excerpts
from anrad.workbench.report.incidents import Incidents
from anrad.workbench.report.page import Findings, page
from anrad.workbench.report.survey import Survey

_LOG = re.compile(rb'(?s)\s*$|.*?\{"@timestamp".*?"module": ?"anrad"')
_EVALUATION = re.compile(rb'\s*\{\s*"anrad_evaluation"')


def run(options: argparse.Namespace) -> int:
    check_writable(options.output)
    if os.path.isfile(options.output) and os.path.getsize(options.output):
        with open(options.output, "rb") as old:
            if old.read(9).lower() != b"<!doctype":
                raise InputError(f"{options.output}: this is no page, so it is not overwritten")
    incidents, evaluations, inputs = Incidents(), [], []
    stored, has_log = None, False
    for path in options.paths:
        if path == STDIN or not os.path.isfile(path):
            inputs.append(path)
            continue
        with Source(path) as source:
            if source.head.startswith(MAGIC):
                if stored:
                    raise InputError(f"{path}: a report shows one model; give only one")
                stored = load(path, training=False)
            elif _EVALUATION.match(source.head):
                evaluations.append((source.stem, _evaluation(source)))
            elif _LOG.match(source.head):
                has_log = True
                incidents.read_log(source)
            else:
                inputs.append(path)
    for folder in [path for path in inputs if os.path.isdir(path) and not stored]:
        if _read_logs(folder, incidents):
            has_log = True
            inputs.remove(folder)
    if inputs and not stored:
        raise InputError(
            f"{inputs[0]}: is no alert log or evaluation; give a model to score it with"
        )
    survey = _survey(stored, inputs, options.format, incidents) if stored and inputs else None
    model, shows_alerts = stored.model if stored else None, has_log or bool(inputs)
    findings = Findings(options.paths, incidents, model, survey, evaluations, shows_alerts)
    mask = os.umask(0o077)  # as private as the log that it tells of
    try:
        write_atomically(options.output, page(findings).encode())
    finally:
        os.umask(mask)
    tell(f"wrote {options.output}")
    return 0


def _read_logs(folder: str, incidents: Incidents) -> bool:
    """Read the logs at any depth, among whatever else agents keep there. Say if there was one."""
    has_log = False
    for path in sorted(Path(folder).rglob("*")):
        if path.is_file() and path.suffix != ".rec":
            with Source(str(path)) as source:
                if _LOG.match(source.head):
                    has_log = True
                    incidents.read_log(source)
    return has_log


def _evaluation(source: Source) -> dict[str, Any]:
    try:
        facts: dict[str, Any] = json.loads(source.rest())
        list(summary(facts))
        roc_chart([("", facts)])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{source.path}: not what `anrad evaluate --json` prints") from error
    return facts


def _survey(stored: ModelFile, paths: list[str], form: str | None, incidents: Incidents) -> Survey:
    survey, scorer = Survey(stored.model), Scorer(stored.model, shows_fullness=True, warn=tell)
    incidents.is_scoring = True
    feed = StoredFeed.for_model(paths, stored.model, form, tell)
    feed.report = lambda trouble: incidents.add(trouble_record(trouble) | {"host": {}})
    excerpts = Excerpts(stored.model) if gauge.NAME in stored.model.sections else None
    for batch in feed:
        scored = scorer.score(batch)
        survey.add(batch, scored)
        if excerpts:
            excerpts.add(scored.frames)
        for alert in scored.alerts:
            host = {"host": {"hostname": alert.stream.host}}  # not the one that writes the report
            group = incidents.add(alert_record(alert, stored.digest) | host)
            if excerpts and group and group.count == 1:
                group.excerpt = excerpts.around(alert)
        if excerpts:
            excerpts.end(list(batch.ended))
    return survey
