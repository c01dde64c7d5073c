"""CAN logs to frames, and attacks to alerts."""

import can
import numpy as np
import pytest

from support.commands import replay, score
from support.data import read_frames
from support.wires import can_frames, candump_text


def test_features_come_from_id_order_timing_and_payload(tmp_path):
    (tmp_path / "log").write_text(
        "(1.000000) can0 123#00FF\n(1.004000) can0 00000123#R\n(1.010000) can0 123#01F0 R\n"
        "(1.5) can0 456##1" + "AB" * 12 + "\n(1.6) can0 20000004#0004000000000000\n(2.0) can0 12"
    )
    said = []
    frames = read_frames(tmp_path, warn=said.append)
    ids = ["0x123", "0x00000123", "0x123", "0x456", "error frames"]
    assert [frame["stream"] for frame in frames] == ids
    names = "previous id", "interval", "changed bits", "frames this second", "byte 1", "byte 2"
    assert [frames[2][name] for name in names] == ["0x00000123", 10, 5, 2, 0xF0, None]
    assert [frame["length"] for frame in frames] == [2, 0, 2, 12, 8]
    assert "line 6: not a frame" in said[0]


@pytest.mark.parametrize("ending", ["asc", "blf", "csv", "trc", "log"])
def test_the_logs_of_python_can_give_the_frames_that_candump_does(tmp_path, ending):
    frames = can_frames(1)
    (tmp_path / "dump").write_text(candump_text(frames))
    with can.Logger(tmp_path / f"other.{ending}") as log:
        for time, can_id, data in frames:
            details = {"arbitration_id": can_id, "is_extended_id": can_id > 0x7FF, "channel": 1}
            log(can.Message(timestamp=1.8e9 + time, data=data, **details))
    plain, other = read_frames(tmp_path / "dump"), read_frames(tmp_path / f"other.{ending}")
    for name in "id", "byte 0", "length", "changed bits":
        assert [frame[name] for frame in other] == [frame[name] for frame in plain]
    intervals = [[frame["interval"] or 0 for frame in frames] for frames in (other, plain)]
    assert intervals[0] == pytest.approx(intervals[1], abs=0.01)


def test_the_size_of_blocks_changes_nothing(tmp_path, monkeypatch):
    (tmp_path / "dump").write_text(candump_text(can_frames(3)))
    whole = read_frames(tmp_path)
    monkeypatch.setattr("anrad.feeds.source.BLOCK_BYTES", 333)
    assert read_frames(tmp_path) == whole


RANDOM = np.random.default_rng(0)
ATTACKS = {
    "clean": ([], None),
    "flood": ([(1005 + n / 5000, 0x100, bytes([0, 0, 0, 7] * 2)) for n in range(500)], "0x100"),
    "one replayed frame a second": (
        [(1002.005 + n, 0x2A0, bytes([3, 1, 0, 7] * 2)) for n in range(8)],
        "0x2A0: interval",
    ),
    "random ids": ([(1003 + n / 9, 0x400 + n, b"") for n in range(50)], "id 0x401 is new"),
}


@pytest.mark.parametrize("attack", ATTACKS)
def test_an_attack_raises_one_alert_that_names_its_id(can_model, tmp_path, attack):
    forged, words = ATTACKS[attack]
    (tmp_path / "log").write_text(candump_text(can_frames(12, seed=1) + forged))
    alerts, _ = replay(can_model, tmp_path / "log")
    assert [words in alert["message"] for alert in alerts] == [True] * bool(forged)


def test_forged_payloads_in_time_with_the_true_ones_score_highest(can_model, tmp_path):
    frames = can_frames(12, seed=1)
    forged = [n for n, (_, can_id, _) in enumerate(frames) if can_id == 0x2A0][100:110]
    for n in forged:
        frames[n] = *frames[n][:2], RANDOM.bytes(8)
    (tmp_path / "log").write_text(candump_text(frames))
    rows = score(can_model, tmp_path / "log", "--per", "frame")
    scores = np.array([float(row["score"]) for row in rows])
    assert scores[forged].min() > np.quantile(scores, 0.99)
    assert [row["stream"] for row in rows if row["alert"] == "1"] == ["0x2A0"]
