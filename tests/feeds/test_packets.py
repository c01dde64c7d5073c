"""Captures to traffic statistics, and a scan to an alert."""

import dpkt
import numpy as np
import pytest

from anrad.feeds.packets.tally import Tally
from anrad.model_format.errors import InputError
from support.commands import refusal, replay, run
from support.data import read_frames
from support.office import ADMIN, FILES, WEB, connection, working_hours
from support.wires import browsing, scan, tcp, write_capture

IPV6 = {"client": "2001:db8::2", "server": "2001:db8::1"}


def test_a_frame_holds_one_pairs_packets_of_300_ms(tmp_path):
    a, b, c = "10.0.0.2", "10.0.0.1", "10.0.0.3"
    packets = [
        (0.01, tcp(a, b, (5000, 80), 2)),
        (0.02, tcp(c, b, (5000, 22), 2)),
        (0.03, tcp(b, a, (80, 5000), 18)),
        (0.29, tcp(a, b, (5001, 81), 2, size=60)),
        (0.31, tcp(b, a, (81, 5001), 4)),
    ]
    frames = read_frames(write_capture(tmp_path / "c", packets))
    pairs = [(f"{b} <> {c}", 2), (f"{b} <> {a}", 4), (f"{b} <> {a}", 5)]
    assert [(frame["stream"], frame["row"]) for frame in frames] == pairs
    expected = {
        "service": "80",
        "packets to server": 2,
        "bytes to server": 140,
        "bytes to client": 40,
        "connections opened": 2,
        "connections accepted": 1,
        "ports tried": 2,
        "server's clients": 2,
        "client's servers": 1,
    }
    assert {name: frames[1][name] for name in expected} == expected
    assert (frames[2]["resets"], frames[2]["packets to client"]) == (1, 1)


@pytest.mark.parametrize("link", [1, 113, 276, 101, 0])
@pytest.mark.parametrize("writer", [dpkt.pcap.Writer, dpkt.pcapng.Writer], ids=["pcap", "pcapng"])
def test_each_container_and_link_type_gives_the_same_frames(tmp_path, writer, link):
    packets = browsing(9) + browsing(9, 1, **IPV6)
    plain = read_frames(write_capture(tmp_path / "a", packets))
    other = read_frames(write_capture(tmp_path / "b", packets, writer, link))
    assert len({frame["stream"] for frame in plain}) == 2
    for frame, same in zip(plain, other, strict=True):
        assert same == pytest.approx(frame, abs=1e-5)


def test_the_size_of_row_groups_changes_nothing(tmp_path, monkeypatch):
    path = write_capture(tmp_path / "a", browsing(30) + scan(1003))
    whole = read_frames(path)
    monkeypatch.setattr("anrad.feeds.source.BLOCK_BYTES", 999)
    monkeypatch.setattr("anrad.feeds.packets.pcap._ROWS", 7)
    assert read_frames(path) == whole


def test_a_cut_capture_is_read_to_the_cut_and_a_damaged_one_is_refused(tmp_path):
    whole, said = write_capture(tmp_path / "a", browsing(9)).read_bytes(), []
    (tmp_path / "a").write_bytes(whole[:-9])
    assert read_frames(tmp_path, warn=said.append)[-1]["row"] == 44
    assert "cut short" in said[0]
    (tmp_path / "a").write_bytes(whole[:32] + b"\xff" * 4 + whole[36:])
    with pytest.raises(InputError, match="damaged after packet 0"):
        read_frames(tmp_path)


@pytest.mark.parametrize("ends", [{}, IPV6], ids=["IPv4", "IPv6"])
def test_a_scan_raises_one_alert(packet_model, tmp_path, ends):
    normal = browsing(200, seed=1)
    assert not replay(packet_model, write_capture(tmp_path / "a", normal))[0]
    (alert,), _ = replay(packet_model, write_capture(tmp_path / "b", normal + scan(1050, **ends)))
    assert "ports tried" in alert["message"]
    assert ends.get("client", "10.0.0.2") in alert["related"]["ip"]


def test_a_model_refuses_another_subject(can_model, tmp_path):
    message = refusal("anrad", "score", can_model, write_capture(tmp_path / "a", browsing(3)))
    assert "holds packets, not CAN frames" in message


def test_a_capture_of_one_packet_compiles(tmp_path):
    path = write_capture(tmp_path / "one.pcap", browsing(1)[:1])
    assert "learned from 1 frame" in run("anrad-compile", path, "-o", tmp_path / "m").stderr


@pytest.mark.parametrize("shares_slots", [False, True])
def test_a_tally_matches_a_plain_table_however_it_is_cut(shares_slots):
    random = np.random.default_rng(0)
    keys = (random.integers(3, size=500) << 40 | random.integers(9, size=500)).astype(np.uint64)
    tags = np.arange(500, dtype=np.uint64) // 100 if shares_slots else keys
    amounts, restarts = random.integers(-2, 9, size=500), random.random(500) < 0.1
    table, expected, tally = {}, [], Tally(1)
    for key, tag, amount, restart in zip(keys.tolist(), tags, amounts, restarts, strict=True):
        last_tag, total = table.get(key & 15, (None, 0))
        expected.append(amount + total * (tag == last_tag and not restart))
        table[key & 15] = tag, expected[-1]
    found = [
        tally.add(keys[piece], amounts[piece], tags=tags[piece], restarts=restarts[piece])[0]
        for piece in np.split(np.arange(500), [1, 1, 8, 300])
    ]
    assert np.concatenate(found).tolist() == expected


def test_the_keys_that_models_hold_stay_the_same(tmp_path):
    path = write_capture(tmp_path / "a", connection(1000, ADMIN, WEB, 22))
    (frame, *_) = read_frames(path)
    assert (frame["client id"], frame["login id"]) == (21449819728536, 53355837723741)


def test_what_adds_up_over_minutes_is_the_same_in_any_row_groups(tmp_path, monkeypatch):
    failed = [packet for n in range(3) for packet in connection(1150 + 30 * n, ADMIN, WEB, 22)]
    path = write_capture(tmp_path / "a", working_hours(1140, 120, 0) + failed + scan(1199.5))
    whole = read_frames(path)
    monkeypatch.setattr("anrad.feeds.source.BLOCK_BYTES", 999)
    monkeypatch.setattr("anrad.feeds.packets.pcap._ROWS", 7)
    assert read_frames(path) == whole
    assert max(frame["unanswered ports"] or 0 for frame in whole) == 50


def test_a_connection_keeps_its_server_whichever_port_is_lower(tmp_path):
    steps = [(ADMIN, FILES, (800, 2049), 2), (FILES, ADMIN, (2049, 800), 18)]
    steps += [(ADMIN, FILES, (800, 2049), 24), (FILES, ADMIN, (2049, 800), 24)]
    frames = read_frames(write_capture(tmp_path / "a", [(n, tcp(*s)) for n, s in enumerate(steps)]))
    assert {(f["client"], f["server"], f["port"]) for f in frames} == {(ADMIN, FILES, "tcp 2049")}
    assert [frame["unanswered ports"] for frame in frames] == [1, 0, None, None]
    assert [frame["first use"] for frame in frames] == [0, 1, 0, 0]
