import json
import os
import re
import subprocess

import numpy as np
import pytest

from anrad.runtime_c.api import Detector
from support.commands import BIN, program, refusal, run, score
from support.data import INTRUSION, machine_rows, service_calls, write_csv

INTRUDED = service_calls(2000, seed=1) + INTRUSION + service_calls(20, seed=2)


@pytest.fixture
def traces(tmp_path):
    (tmp_path / "in").mkdir()
    for name, calls in ("a", service_calls(50)), ("b", INTRUDED), ("c", ["read"]):
        (tmp_path / "in" / f"{name}.txt").write_text(" ".join(calls))
    return tmp_path / "in"


def test_every_stream_gets_a_line_however_short(service_file, traces):
    lines = score(service_file, traces)
    assert list(lines[0]) == ["file", "stream", "frames", "score", "alerts"]
    assert [
        (line["file"], line["stream"], int(line["frames"]), line["alerts"]) for line in lines
    ] == [
        (f"{traces}/a.txt", "a", len(service_calls(50)), "0"),
        (f"{traces}/b.txt", "b", len(INTRUDED), "1"),
        (f"{traces}/c.txt", "c", 1, "0"),
    ]


def test_the_first_alert_is_explained_beside_the_scores(service_file, traces):
    assert re.match("alerts: 1; .*, saw ", run("anrad", "score", service_file, traces).stderr)
    assert not run("anrad", "score", service_file, traces / "a.txt").stderr


def test_every_frame_gets_the_line_that_the_api_gives(service_model, service_file, traces):
    lines = score(service_file, traces / "b.txt", "--per", "frame")
    expected = Detector(service_model).score({"call": INTRUDED})
    assert list(lines[0]) == ["file", "stream", "row", "score", "alert"]
    assert [int(line["row"]) for line in lines] == list(range(1, len(INTRUDED) + 1))
    assert [float(line["score"]) for line in lines] == pytest.approx(expected.frames, abs=1e-6)
    alerting = [int(line["row"]) for line in lines if line["alert"] == "1"]
    assert alerting == [alert.last_row for alert in expected.alerts] != []


def test_the_model_remembers_its_columns_and_names_stay_text(tmp_path):
    names = np.array(["=1+1", '"a,""b"""', "-7"] * 700)
    path = write_csv(tmp_path / "t.csv", {**machine_rows(2100), "unit": names, "label": [0] * 2100})
    run("anrad-compile", path, "-o", tmp_path / "m", "--stream", "unit", "--ignore", "label")
    lines = score(tmp_path / "m", "-", input=path.read_text().replace("label", "other"))
    assert [(line["stream"], line["frames"]) for line in lines] == [
        ("'=1+1", "700"),
        ('a,"b"', "700"),
        ("-7", "700"),
    ]


def test_input_of_the_wrong_kind_is_refused(service_file):
    assert "by number" in refusal("anrad", "score", service_file, "-", input="3 4 5")
    assert "no column called 'call'" in refusal(
        "anrad", "score", service_file, "-", input="a,b\n1,2"
    )


def test_a_reader_that_leaves_early_gets_no_traceback(service_file, traces):
    line = f"{BIN}/anrad score {service_file} {traces} {traces} --per frame | head -n 1"
    done = subprocess.run(line, shell=True, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("file,stream,row,score,alert\n", "")


def test_inspect_shows_lexicons_links_thresholds_and_sizes(service_model, service_file):
    facts = json.loads(run("anrad", "inspect", service_file, "--json").stdout)
    (network,) = facts["networks"]
    assert facts["file_bytes"] == service_file.stat().st_size
    assert sum(lexicon["bytes"] for lexicon in network["lexicons"]) < network["bytes"]
    assert network["bytes"] < facts["scoring_bytes"] < facts["file_bytes"]
    assert network["lexicons"][0]["symbols"] == len(set(service_calls(100)))
    assert "call[-1]" in network["lexicons"][0]["links"]
    text = run("anrad", "inspect", service_file).stdout
    assert all(lexicon["name"] in text for lexicon in network["lexicons"])
    assert all(signal in text for signal in list(network["thresholds"]["confabulation"])[:3])


EXPLAINED = r"ALERT .*: after \w+, \w+, \w+: expected [\w, ]+, saw \w+"


def test_the_demo_traces_a_real_server_and_prints_an_explained_alert(as_root):
    done = run("anrad", "demo")
    assert "with eBPF" in done.stderr
    assert re.fullmatch(r"ALERT high: python.* created /.*/.hidden/; in training .*\n", done.stdout)


def test_the_demo_works_where_nothing_can_be_traced(as_root):
    command = [program("setpriv"), "--bounding-set=-bpf,-perfmon,-sys_admin", BIN / "anrad", "demo"]
    done = subprocess.run(command, env={"PATH": ""}, capture_output=True, text=True, check=True)
    assert "stand in" in done.stderr
    assert re.fullmatch(EXPLAINED + ".*\n", done.stdout)


def test_reading_a_table_does_not_import_pandas(tmp_path):
    path = write_csv(tmp_path / "rows.csv", machine_rows(50))
    verbose = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    said = run("anrad-compile", path, "-o", tmp_path / "m", env=verbose).stderr
    assert ("pyarrow.lib" in said, "pandas.core" in said) == (True, False)
