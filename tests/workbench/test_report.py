"""anrad report, as a real browser shows it."""

import json
import stat

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from support import fleet
from support.commands import program, refusal, replay, run
from support.data import machine_rows, write_csv
from support.hosts import NAMES, Host

HOSTILE = "<img src=x onerror=alert(1)></text></svg><script>alert(2)</script>"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def show(browser, tmp_path):
    """Open a report with no network, and check that it asked for nothing and raised nothing."""
    page, troubles = browser.new_page(offline=True), []
    for event in "dialog", "pageerror", "console":
        page.on(event, lambda trouble: troubles.append(trouble))
    page.on(
        "request",
        lambda request: request.url.endswith("report.html") or troubles.append(request.url),
    )

    def opened(*paths):
        run("anrad", "report", *paths, "-o", tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        return page

    yield opened
    page.close()
    assert not troubles


def box(page, picture, kind):
    return page.get_by_role("img", name=picture).locator(kind).last.bounding_box()


def test_a_scored_table_shows_its_incident_where_it_was_and_names_stay_text(show, tmp_path):
    def table(name, rows):
        return write_csv(
            tmp_path / name, {HOSTILE if k == "heat" else k: v for k, v in rows.items()}
        )

    rows = machine_rows(5000, 1) | {"label": [int(3750 <= n < 3800) for n in range(5000)]}
    rows["heat"][3750:3800] = 900
    model, test = tmp_path / "m", table("test.csv", rows)
    run("anrad-compile", table("normal.csv", machine_rows(5000)), "-o", model)
    evaluation = run("anrad", "evaluate", model, test, "--label", "label", "--json").stdout
    (tmp_path / "today.json").write_text(evaluation)
    page = show(model, test, tmp_path / "today.json")
    titles = ["Incidents", "Scores", "Lexicons", "Evaluation", "The learned network"]
    assert page.locator("h2").all_inner_texts() == titles
    line, dot = (box(page, "Scores over time", selector) for selector in (".threshold", ".alert"))
    assert (dot["x"] + dot["width"] / 2 - line["x"]) / line["width"] == pytest.approx(
        0.75, abs=0.01
    )
    assert dot["y"] + dot["height"] / 2 == pytest.approx(line["y"] + line["height"] / 2, abs=2)
    hot = box(page, "Heat map", '.heat[opacity="1.0"]')
    assert hot["x"] - 15 < dot["x"] < hot["x"] + hot["width"] + 15
    assert box(page, "ROC curves", ".curve >> nth=0")["height"] > 300
    assert HOSTILE in page.locator("tbody").first.inner_text()
    assert page.locator("img, script").count() == 0
    assert stat.S_IMODE((tmp_path / "report.html").stat().st_mode) == 0o600


def test_an_incident_is_charted_against_its_band(show, tmp_path):
    def table(name, seed, fault=0):
        flow = np.random.default_rng(seed).normal(50, 2, 3000)
        flow[2000:2050] += fault
        return write_csv(
            tmp_path / name, {"time": 1_800_000_000 + 60 * np.arange(3000), "flow": flow}
        )

    run("anrad-compile", table("normal.csv", 0), "-o", tmp_path / "m")
    page, chart = show(tmp_path / "m", table("test.csv", 1, 40)), "Measurements around the alert"
    band, line, mark = (box(page, chart, part) for part in (".band", ".mean", ".threshold"))
    assert "flow; shaded: usual" in page.get_by_role("img", name=chart).text_content()
    assert band["height"] / line["height"] == pytest.approx(12 / 51, abs=0.04)
    assert band["y"] + band["height"] == pytest.approx(line["y"] + line["height"], abs=6)
    assert (mark["x"] - line["x"]) / line["width"] == pytest.approx(2 / 3, abs=0.02)


def test_tracks_are_drawn_to_scale_with_the_alerting_one_apart(show, fleet_model, tmp_path):
    reports = fleet.by_time(fleet.traffic(40) + fleet.drive("odd", "inner", 60, offset=150))
    page = show(fleet_model, fleet.write_reports(tmp_path / "t.csv", reports))
    assert (page.locator(".track").count(), page.locator(".track.alerting").count()) == (42, 1)
    boxes = [track.bounding_box() for track in page.locator(".track").all()]
    width, height = (
        max(box[a] + box[b] for box in boxes) - min(box[a] for box in boxes)
        for a, b in (("x", "width"), ("y", "height"))
    )
    assert width == pytest.approx(height, rel=0.03), "the ring roads should be round"


def test_a_log_of_100000_alerts_gives_a_small_page(show, fleet_model, tmp_path):
    path = fleet.write_reports(tmp_path / "t.csv", fleet.drive("odd", "inner", 0, offset=150))
    (alert,), _ = replay(fleet_model, path)
    with open(tmp_path / "alerts.jsonl", "w") as log:
        for number in range(100_000):
            alert["anrad"]["stream"] = f"bus {number % 5000 * (number % 3 > 0)}"
            alert["@timestamp"] = fleet.iso(fleet.NOON + 9 * number)
            log.write(json.dumps(alert) + "\n")
        log.write('{"@timestamp": "cut sh')
    page = show(tmp_path / "alerts.jsonl")
    assert "100,000 alerts in 5,000 groups" in page.inner_text("body")
    assert page.evaluate("document.querySelectorAll('*').length") < 5000
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
    first = page.locator("tbody tr").first
    assert first.locator("td").nth(1).inner_text() == "33,347"
    first.locator("summary").click()
    assert first.locator("details p:visible").count() == 4


def test_an_empty_log_says_so_and_mistakes_are_named(show, tmp_path):
    (tmp_path / "alerts.jsonl").touch()
    assert "There were no alerts" in show(tmp_path / "alerts.jsonl").inner_text("body")
    table, output = write_csv(tmp_path / "t.csv", machine_rows(9)), tmp_path / "out.html"
    (tmp_path / "e.json").write_text('{"anrad_evaluation": 1}')
    assert "give a model" in refusal("anrad", "report", table, "-o", output)
    assert "not what" in refusal("anrad", "report", tmp_path / "e.json", "-o", output)
    assert "not overwritten" in refusal("anrad", "report", tmp_path / "alerts.jsonl", "-o", table)


def test_one_incident_on_many_hosts_is_one_row_with_hosts_ids_and_examples(show, tmp_path):
    first, model = Host("hermes"), tmp_path / "model"
    run("anrad-compile", first.record(tmp_path, first.work()), "-o", model)
    for host in map(Host, [*NAMES[:9], "web-05", "oak.example.org"]):
        deeds = [f"write /var/{host.name}/{file}" for file in ("one", "two", HOSTILE.split()[0])]
        batches = [host.process(deed, at=n) for n, deed in enumerate(deeds)]
        batches += [host.process("read /etc/shadow", at=9000)] * (host.name == "zeus")
        host.watch(model, tmp_path / "logs", batches)
    page = show(tmp_path / "logs")
    assert "34 alerts in 2 groups" in page.inner_text("body")
    wide, lone = page.locator("tbody tr").all()
    assert "new-effect: write /var/{host}/" in wide.inner_text()
    assert wide.locator(".hosts").inner_text().startswith("on 11 hosts: apollo #1; ares #1;")
    assert lone.locator(".hosts").inner_text() == "on zeus #3"
    assert "zeus #1" not in wide.inner_text()
    for summary in wide.locator("summary").all():
        summary.click()
    assert "zeus #1" in wide.inner_text()
    assert "apollo #1: wrote /var/apollo/two" in wide.inner_text()
    assert page.locator("img, script").count() == 0
