import pytest

from anrad.model_format.storage import load
from support.commands import refusal, run, score
from support.data import INTRUSION, service_calls
from support.live import alerts_in

CALLS = service_calls(50, seed=1) + INTRUSION * 40 + service_calls(50, seed=2)


@pytest.fixture
def trace(tmp_path):
    (tmp_path / "worker\n1.txt").write_text(" ".join(CALLS))
    return tmp_path / "worker\n1.txt"


def test_a_long_incident_is_one_explained_alert(service_file, trace, tmp_path):
    run("anrad-agent", "run", service_file, "--replay", trace, "--alerts", tmp_path / "log")
    (alert,) = alerts_in(tmp_path / "log")
    details = alert["anrad"]
    assert details["stream"] == "worker\\n1"
    assert details["model"] == load(service_file).digest
    assert details["frames"]["worst"] == CALLS.index("execve") + 1
    assert details["score"] > details["threshold"]
    assert details["severity"] == "high"
    assert "after accept4, read, stat: expected " in alert["message"]
    assert alert["event"]["reason"].endswith(", saw execve")
    lines = score(service_file, trace, "--per", "frame")
    assert [int(line["row"]) for line in lines if line["alert"] == "1"] == [
        details["frames"]["last"]
    ]


def test_the_log_is_private_and_only_grows(service_file, trace, tmp_path):
    for _ in range(2):
        run("anrad-agent", "run", service_file, "--replay", trace, "--alerts", tmp_path / "log")
    assert len(alerts_in(tmp_path / "log")) == 2
    assert (tmp_path / "log").stat().st_mode & 0o077 == 0


def test_alerts_are_never_written_into_the_input_or_the_model(service_file, trace):
    for target in trace, service_file:
        before = target.read_bytes()
        refusal("anrad-agent", "run", service_file, "--replay", trace, "--alerts", target)
        assert target.read_bytes() == before
