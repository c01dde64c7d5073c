"""anrad evaluate, against the measures' definitions."""

import json

import numpy as np
import pytest

from anrad.model_format.storage import save
from anrad.workbench.evaluation.metrics import ranking
from support.commands import refusal, run, score
from support.data import INTRUSION, machine_rows, service_calls, write_csv
from support.wires import can_frames, candump_text


def evaluate(*arguments):
    return json.loads(run("anrad", "evaluate", *arguments, "--json").stdout)


@pytest.mark.parametrize("seed", range(4))
def test_the_measures_follow_their_definitions_with_ties(seed):
    random = np.random.default_rng(seed)
    is_bad = random.random(900) < 0.2
    scores = (random.normal(size=900) + 2 * is_bad).round(seed % 2)
    bad, good, found = scores[is_bad], scores[~is_bad], ranking(scores, is_bad)
    assert found["roc_auc"] == pytest.approx(np.mean((np.sign(bad[:, None] - good) + 1) / 2))
    precisions = [is_bad[scores >= threshold].mean() for threshold in bad]
    assert found["average_precision"] == pytest.approx(np.mean(precisions))
    allowed = [threshold for threshold in [*scores, np.inf] if (good >= threshold).mean() <= 0.05]
    assert found["detection_at"]["5.0%"] == (bad >= min(allowed)).mean()
    assert (found["roc"][0], found["roc"][-1]) == ([0, 0], [1, 1])


def test_folders_give_labels_by_their_names_or_by_flags(service_file, tmp_path):
    before = service_calls(50, 9)
    traces = {f"normal/{seed}": service_calls(80, seed) for seed in range(1, 6)}
    traces |= {"attack/a/loud": before + INTRUSION * 3, "attack/mimic": service_calls(80, 7)}
    traces |= {"normal/odd": before + INTRUSION * 9}
    for name, calls in traces.items():
        (tmp_path / "test" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "test" / name).write_text(" ".join(calls))
    facts = evaluate(service_file, tmp_path / "test")
    counts = "normal", "anomalous", "incidents", "caught", "false_alerts"
    assert [facts[name] for name in counts] == [6, 2, 2, 1, 1]
    rows = score(service_file, tmp_path / "test/attack/a", "--per", "frame")
    assert [facts["median_delay_frames"]] == [int(r["row"]) for r in rows if r["alert"] == "1"]
    frames = sum(len(calls) for name, calls in traces.items() if name.startswith("normal"))
    assert facts["false_alert_rate"] == pytest.approx(1e6 / frames)
    flags = "--normal", tmp_path / "test/normal", "--attacks", tmp_path / "test/attack"
    assert evaluate(service_file, *flags) == facts
    assert "1 of 2" in run("anrad", "evaluate", service_file, *flags).stdout


def test_a_column_gives_incidents_and_no_point_is_adjusted(machine_model, tmp_path):
    save(machine_model, tmp_path / "m")
    rows, labels = machine_rows(1000, 1), np.array(["normal"] * 1000, object)
    labels[100:200], labels[500:510] = "leak", "unseen"
    for start in 150, 800:
        rows["speed"][start : start + 20], rows["heat"][start : start + 20] = 500, 900
    path = write_csv(tmp_path / "t.csv", rows | {"Label": labels})
    facts = evaluate(tmp_path / "m", path, "--label", "label")
    assert [facts[name] for name in ("anomalous", "incidents", "caught", "false_alerts")] == [
        110,
        2,
        1,
        1,
    ]
    assert 50 < facts["median_delay_frames"] < 60
    assert facts["detection_at"]["5.0%"] < 0.35


def test_labels_may_lie_beside_a_log(can_model, tmp_path):
    frames = sorted(can_frames(3, 1) + [(1001 + n / 9, 0x555, b"") for n in range(5)])
    (tmp_path / "drive.log").write_text(candump_text(frames))
    (tmp_path / "drive.labels").write_text(
        "".join(f"{int(frame[1] == 0x555)}\n" for frame in frames)
    )
    facts = evaluate(can_model, tmp_path)
    assert (facts["roc_auc"], facts["caught"], facts["median_delay_frames"]) == (1, 1, 2)
    assert facts["median_delay_seconds"] == pytest.approx(1 / 9, abs=1e-5)


def test_mistakes_are_named(machine_model, tmp_path):
    save(machine_model, tmp_path / "m")
    path = write_csv(tmp_path / "t.csv", machine_rows(50) | {"label": [0] * 50})
    for arguments, message in [
        ((path,), "has no label"),
        ((path, "--label", "label"), "every frame is labelled normal"),
        ((path, "--label", "fault"), "no column called 'fault'"),
        ((path, "--label", "Gear"), "the model has learned"),
        (("--normal", path, "--attacks", path), "both as normal"),
        ((), "give labelled input"),
    ]:
        assert message in refusal("anrad", "evaluate", tmp_path / "m", *arguments)
