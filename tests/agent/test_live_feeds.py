"""The agent on feeds of rows: standard input, files and sockets."""

import os
import signal
import socket
import stat
import subprocess
from contextlib import contextmanager

import psutil
import pytest

from anrad.model_format.storage import save
from support import fleet
from support.commands import BIN, program, refusal, replay, run
from support.data import machine_rows, write_csv
from support.live import (
    agent,
    alerts_in,
    free_port,
    wait_for,
    wait_for_action,
    wait_for_frames,
    with_action,
)
from support.wires import browsing, can_frames, candump_text, scan, write_capture

HEADER = "gear,speed,heat,noise\n"
NORMAL, FAULT = "low,5,12,0.3\nmid,25,52,0.7\n" * 50, "low,500,900,7\n" * 20


@pytest.fixture
def watching(machine_model, tmp_path, log):
    save(machine_model, tmp_path / "machine")

    @contextmanager
    def start(address, *more, model=tmp_path / "machine"):
        with agent(
            "run", model, "--feed", address, "--alerts", log, "--heartbeat", "0.2", *more
        ) as process:
            yield process

    return start


def test_bad_lines_are_counted_and_the_rest_is_scored(machine_model, tmp_path, log):
    save(machine_model, tmp_path / "m")
    bad = b'low,1\nlow,lots,1,1\n"low,1,1,1\nl\xffw,1,1,1\n' + b"x" * 3_000_000 + b"\n"
    text = (HEADER + NORMAL).encode() + bad + FAULT.encode()
    command = [BIN / "anrad-agent", "run", tmp_path / "m", "--feed", "-", "--alerts", log]
    assert subprocess.run(command, input=text, capture_output=True, timeout=60).returncode == 0
    assert len(alerts_in(log)) == 1
    assert sum(record["anrad"]["count"] for record in with_action(log, "bad-data")) == 5
    stopped = wait_for_action(log, "stopped")["anrad"]
    assert (stopped["scored"], stopped["troubles"]) == (120, {"bad-line": 5})


def test_mistakes_are_named(machine_model, service_file, tmp_path):
    save(machine_model, tmp_path / "m")
    for arguments, text, message in [
        ((tmp_path / "m", "--feed", "-"), "a,b\n1,2\n", "no column called 'gear'"),
        ((service_file, "--feed", "-"), "", "of system calls"),
        ((tmp_path / "m", "--feed", "ftp://x/?key=secret"), "", "starts ftp:// is not"),
        ((tmp_path / "m", "--feed", "-", "--pid", "1"), "", "either processes or feeds"),
        ((tmp_path / "m", "--feed", "can://nothing/0"), "", "no such interface"),
    ]:
        assert message in refusal("anrad-agent", "run", *arguments, input=text)


def test_a_growing_file_is_followed_from_its_end_and_through_rotation(watching, tmp_path, log):
    path = tmp_path / "rows.csv"
    path.write_text(HEADER + FAULT)
    with watching(path), open(path, "a", buffering=1) as old:
        old.write(NORMAL + "low,5,")
        old.flush()
        wait_for_frames(log, 100)
        path.rename(tmp_path / "rows.1")
        path.touch()
        old.write("12,0.5\n")
        path.write_text("noise,heat,speed,gear\n" + "0.3,12,5,low\n0.7,52,25,mid\n" * 150)
        wait_for_frames(log, 401)
        assert not alerts_in(log)
        path.write_text("7,900,500,low\n" * 20)  # copied and truncated, with no new header
        wait_for_frames(log, 421)
    assert len(alerts_in(log)) == 1
    assert not with_action(log, "bad-data", "feed-failed")


def test_a_file_that_is_not_there_yet_and_a_silent_feed_are_reported(watching, tmp_path, log):
    with watching(tmp_path / "rows.csv", "--silence", "0.5"):
        assert "No such file" in wait_for_action(log, "feed-failed")["message"]
        wait_for_action(log, "feed-silent")
        wait_for(lambda: "NOTHING HEARD" in run("anrad-agent", "status", "--alerts", log).stdout)
        (tmp_path / "rows.csv").write_text(HEADER + NORMAL)
        wait_for_action(log, "feed-restored")
        wait_for_frames(log, 100)


def test_a_named_pipe_outlasts_its_writers(watching, tmp_path, log):
    os.mkfifo(tmp_path / "pipe")
    with watching(tmp_path / "pipe"):
        for turn in 1, 2:
            (tmp_path / "pipe").write_text(HEADER + NORMAL)
            wait_for_frames(log, 100 * turn)


def test_a_port_is_on_loopback_and_serves_clients_together_and_in_turn(watching, log):
    port = free_port()
    with watching(f"tcp://:{port}") as process:
        (listener,) = psutil.Process(process.pid).net_connections()
        assert listener.laddr.ip == "127.0.0.1"
        with socket.create_connection(listener.laddr) as first:
            first.sendall((HEADER + NORMAL).encode())
            with socket.create_connection(listener.laddr) as stranger:
                stranger.sendall(b"gear,colour\nlow,red\n")
                assert "no column called" in wait_for_action(log, "feed-failed")["message"]
            with socket.create_connection(listener.laddr) as second:
                second.sendall(b'{"gear": "low", "speed": 5, "heat": 12, "noise": 0.5}\n')
                wait_for_frames(log, 101)
            first.sendall((FAULT + "low,5,12,0.").encode())
            wait_for(lambda: alerts_in(log))
            process.terminate()
            assert wait_for_action(log, "stopped")["anrad"]["scored"] == 121


def test_streams_are_bounded_and_a_reload_goes_on(watching, fleet_model, can_model, tmp_path, log):
    model, path = tmp_path / "m", tmp_path / "socket"
    model.write_bytes(fleet_model.read_bytes())
    (tmp_path / "agent.toml").write_text("max_streams = 10\n")
    more = "--config", tmp_path / "agent.toml"

    def send(text):
        with socket.socket(socket.AF_UNIX) as client:
            client.connect(str(path))
            client.sendall(text.encode())

    with watching(f"unix://{path}", *more, model=model) as process:
        assert stat.S_IMODE(path.stat().st_mode) == 0o660
        for turn in range(3):
            reports = [fleet.drive(n, "inner", n, 1)[0] for n in range(8 * turn, 8 * turn + 8)]
            send("".join(map(fleet.json_line, reports)))
            wait_for_frames(log, 8 * turn + 8)
        wait_for_action(log, "streams-dropped")
        model.write_bytes(can_model.read_bytes())
        process.send_signal(signal.SIGHUP)
        wait_for_action(log, "reloaded")
        send(candump_text(can_frames(1)))
        wait_for_frames(log, 24 + 160)
    assert wait_for_action(log, "stopped")["anrad"]["troubles"] == {"too-many-streams": 14}
    assert not path.exists()


def machine_case(folder):
    normal = write_csv(folder / "normal", machine_rows(3000))
    (folder / "odd").write_text(HEADER + NORMAL + FAULT)
    return normal, folder / "odd"


def fleet_case(folder):
    odd = fleet.by_time(fleet.traffic(9) + fleet.drive("odd", "inner", 60, speed=31.0))
    return fleet.write_reports(folder / "normal", fleet.traffic(60)), fleet.write_reports(
        folder / "odd", odd
    )


def can_case(folder):
    (folder / "normal").write_text(candump_text(can_frames(20)))
    (folder / "odd").write_text(
        candump_text(can_frames(5) + [(1002 + n / 9, 7, b"") for n in range(9)])
    )
    return folder / "normal", folder / "odd"


def packet_case(folder):
    return write_capture(folder / "normal", browsing(500)), write_capture(
        folder / "odd", browsing(99) + scan(1050)
    )


@pytest.mark.parametrize("case", [machine_case, fleet_case, can_case, packet_case])
def test_a_recording_compiles_and_its_replay_raises_what_the_live_run_did(case, tmp_path, log):
    def live(path, *arguments):
        command = [program("tcpdump"), "-w", "-", "-r", "-"] if case is packet_case else ["cat"]
        with (
            open(path) as file,
            subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE) as writer,
        ):
            run("anrad-agent", *arguments, "--feed", "-", stdin=writer.stdout)

    normal, odd = case(tmp_path)
    for path in normal, odd:
        live(path, "record", "-o", path.with_suffix(".rec"))
    assert stat.S_IMODE(odd.with_suffix(".rec").stat().st_mode) == 0o600
    run("anrad-compile", normal.with_suffix(".rec"), "-o", tmp_path / "m")
    live(odd, "run", tmp_path / "m", "--alerts", log)
    replayed, _ = replay(tmp_path / "m", odd.with_suffix(".rec"))
    assert [alert["message"] for alert in replayed] == [
        alert["message"] for alert in alerts_in(log)
    ]
    assert len(replayed) == 1
