"""What a fleet's operator gets from a model of positions."""

import json
import re

import numpy as np
import pytest

from anrad.model_format import section
from anrad.model_format.errors import MalformedError
from anrad.model_format.storage import load, unpack_model
from anrad.model_format.validation import validate
from support import fleet
from support.commands import replay, run, score

FAULTS = {
    "speeding": ({"speed": 31.0}, r"speed 3\d m/s, expected 11 to 13 here"),
    "crawling": ({"speed": 3.0}, r"speed \d\S* m/s, expected 11 to 13 here"),
    "off the road": ({"offset": 150.0}, r"over \d+ m from every path taken by inner"),
    "on the other route": ({"offset": 300.0}, r"over \d+ m from every path taken by inner"),
    "the wrong way": ({"speed": -12.0}, r"heading \d+ degrees, expected \d+ to \d+"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_raises_one_alert_with_the_vehicle_place_time_and_units(
    fleet_model, tmp_path, fault
):
    options, reason = FAULTS[fault]
    odd = fleet.drive("odd", "inner", 60, **options)
    path = fleet.write_reports(tmp_path / "t.csv", fleet.by_time(odd + fleet.drive(1, "outer", 0)))
    (alert,), notices = replay(fleet_model, path)
    assert not notices
    assert re.search(reason, alert["event"]["reason"])
    assert "vehicle odd (inner) at 5" in alert["message"]
    (report,) = (
        report for report in odd if fleet.iso(report["timestamp"])[:19] == alert["@timestamp"][:19]
    )
    assert alert["source"]["geo"]["location"] == {
        "lat": report["latitude"],
        "lon": report["longitude"],
    }
    ranked = sorted(score(fleet_model, path), key=lambda row: -float(row["score"]))
    assert [(row["stream"], row["alerts"]) for row in ranked] == [("odd", "1"), ("1", "0")]


def test_later_traffic_raises_nothing(fleet_model, tmp_path):
    path = fleet.write_reports(tmp_path / "t.csv", fleet.traffic(60, first=1000))
    assert replay(fleet_model, path) == ([], [])


def test_another_rate_and_timetable_are_told_and_raise_nothing(tmp_path):
    training = fleet.write_reports(tmp_path / "a.csv", fleet.traffic(300, seconds=400, step=4))
    run("anrad-compile", training, "-o", tmp_path / "m")
    later = fleet.traffic(40, first=1000, step=2)
    later = [report | {"route_id": report["route_id"].replace("outer", "new")} for report in later]
    alerts, notices = replay(tmp_path / "m", fleet.write_reports(tmp_path / "b.csv", later))
    assert not alerts
    assert {notice["anrad"]["cause"] for notice in notices} == {"report-rate", "timetable"}
    assert "one every 2 s, where training had 4 s" in notices[0]["message"]


def test_directions_under_other_names_are_told_beside_the_known_ones(tmp_path):
    signs, numbers = (
        [report | {"destination": to} for report in fleet.traffic(9)] for to in ("Zoo", 0)
    )
    run("anrad-compile", fleet.write_reports(tmp_path / "a.csv", signs), "-o", tmp_path / "m")
    _, (notice,) = replay(tmp_path / "m", fleet.write_reports(tmp_path / "b.csv", numbers))
    assert "inner / 0, where training had inner / Zoo" in notice["message"]


def test_a_whole_fleet_off_its_road_is_folded(fleet_model, tmp_path):
    drives = [fleet.drive(n, "inner", n, 20, offset=150) for n in range(300)]
    path = fleet.write_reports(tmp_path / "t.csv", fleet.by_time(sum(drives, [])))  # noqa: RUF017
    alerts, _ = replay(fleet_model, path)
    assert sum(alert["anrad"]["count"] for alert in alerts) == 300
    assert len(alerts) < 60
    assert len(alerts[-1]["anrad"]["streams"]) == 10


def test_a_route_with_too_few_reports_is_named_and_not_judged(tmp_path):
    rare = [report | {"route_id": "rare"} for report in fleet.drive("r", "outer", 500, 9)]
    path = fleet.write_reports(tmp_path / "t.csv", fleet.by_time(fleet.traffic(40) + rare))
    assert "rare: no path" in run("anrad-compile", path, "-o", tmp_path / "m").stderr
    facts = json.loads(run("anrad", "inspect", tmp_path / "m", "--json").stdout)
    sizes = facts["envelopes"][0]["cell_metres"]
    assert sizes["rare"] is None
    assert 4 <= sizes["inner"] <= 32


FORGERIES = {
    "envelope's kind": lambda envelope: {"rule": envelope.rule._replace(kind=7)},
    "number of axes": lambda envelope: {
        "rule": envelope.rule._replace(axes=envelope.rule.axes * 2)
    },
    "envelope's target": lambda envelope: {"rule": envelope.rule._replace(target=99)},
    "axis's feature": lambda envelope: {
        "rule": envelope.rule._replace(axes=(envelope.rule.axes[0]._replace(feature=-1),))
    },
    "slack": lambda envelope: {"rule": envelope.rule._replace(slack=0.0)},
    "slack is out": lambda envelope: {"rule": envelope.rule._replace(kind=3, slack=1.0)},
    "trigger": lambda envelope: {"rule": envelope.rule._replace(trigger=99)},
    "cells must rise": lambda envelope: {
        "cells": envelope.cells._replace(keys=envelope.cells.keys[::-1])
    },
    "needs its figures": lambda envelope: {
        "cells": envelope.cells._replace(lows=envelope.cells.lows[1:])
    },
    "a zoom": lambda _: {"zooms": np.array([40], np.int16)},
    "leak": lambda _: {"leak": 1.0},
}


@pytest.mark.parametrize("rule", FORGERIES)
def test_a_forged_envelope_is_refused(fleet_model, rule):
    model = load(fleet_model).model
    envelopes = model.sections["envelope"]
    speed = envelopes.envelopes[2]
    forged = envelopes._replace(envelopes=(speed._replace(**FORGERIES[rule](speed)),))
    with pytest.raises(MalformedError, match=rule):
        validate(
            unpack_model(
                section.pack(model._replace(sections=model.sections | {"envelope": forged}))
            )
        )
