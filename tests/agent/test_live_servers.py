"""The agent against servers on loopback: a real gpsd, a transit feed, and a CAN gateway."""

import json
import re
import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import can
import pytest

from anrad.feeds.live.addresses import transport_for
from anrad.feeds.live.can_bus import LISTEN_ONLY
from anrad.feeds.live.transport import FeedOptions
from anrad.model_format.errors import AnradError
from support import fleet
from support.commands import program, refusal, run
from support.live import (
    agent,
    alerts_in,
    free_port,
    loopback_tls,
    wait_for,
    wait_for_action,
    wait_for_frames,
    with_action,
)
from support.wires import can_frames

KEY = "s3cret/key"


@contextmanager
def real_gpsd(port):
    """Give the connection on which gpsd hears its receiver."""
    with socket.create_server(("127.0.0.1", 0)) as receiver:
        receiver.settimeout(60)
        device = f"tcp://127.0.0.1:{receiver.getsockname()[1]}"
        # In its own namespace, so that no time server sees its shared memory.
        command = [
            program("unshare"),
            "--ipc",
            program("gpsd"),
            "-N",
            "-b",
            "-S",
            str(port),
            device,
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as gpsd:
            try:
                with receiver.accept()[0] as connection:  # once the agent has asked to watch
                    yield connection
            finally:
                gpsd.kill()


def test_gpsd_is_followed_through_its_restart(as_root, tmp_path, log):
    lone = [
        {k: v for k, v in report.items() if k != "route_id"}
        for report in fleet.drive(0, "inner", 0, 9000)
    ]
    (tmp_path / "normal").write_text("".join(map(fleet.nmea_lines, lone)))
    run("anrad-compile", tmp_path / "normal", "-o", tmp_path / "m")
    port, more = free_port(), ("--alerts", log, "--heartbeat", "0.2")
    with agent("run", tmp_path / "m", "--feed", f"gpsd://:{port}", *more):
        assert "refused" in wait_for_action(log, "feed-failed")["message"]
        for start, speed, frames in (0, 12.0, 55), (100, 31.0, 110):
            with real_gpsd(port) as receiver:
                assert not alerts_in(log)
                reports = fleet.drive(0, "inner", start, 60, speed)
                receiver.sendall("".join(map(fleet.nmea_lines, reports)).encode())
                wait_for_frames(log, frames, at_least=True)
    (alert,) = alerts_in(log)
    assert "speed 3" in alert["message"]
    assert alert["device"]["id"].startswith("tcp://127.0.0.1")


@contextmanager
def web_server(answer, tls=None):
    """`answer` gives a status, headers and a body for a request."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = answer(self)
            self.send_response(status, f"said about {self.path}")
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.fixture
def key_options(tmp_path, monkeypatch):
    (tmp_path / "key").write_text(KEY + "\r\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return "--key-file", "$CREDENTIALS_DIRECTORY/key", "--poll", "0.1"


def test_a_transit_feed_is_polled_through_its_faults_and_its_key_stays_secret(
    fleet_model, key_options, tmp_path, log
):
    odd, paths = fleet.drive("odd", "inner", 0, 12, offset=150), []
    snapshots = [fleet.gtfs_message([report]) for report in odd]

    def answer(request):
        paths.append(request.path)
        faults = [
            (500, {}, request.path.encode()),
            (200, {}, f"bad,key\n{request.path},1\n".encode()),
            (302, {"Location": f"nowhere:{request.path}"}, b""),
            (200, {"Content-Length": 999}, snapshots[0]),
            (200, {}, snapshots[0][:-3]),
        ]
        turn = len(paths) - 1 - len(faults)
        return faults[turn] if turn < 0 else (200, {}, snapshots[min(turn, 11)])

    with web_server(answer) as url:
        feed = "--feed", url + "/positions?key={key}", *key_options, "--silence", "1"
        more = "--alerts", log, "--metrics", tmp_path / "m.prom"
        with agent("run", fleet_model, *feed, *more) as process:
            wait_for(lambda: alerts_in(log))
            before = len(with_action(log, "feed-silent"))
            wait_for_action(log, "feed-silent", before + 1)  # it answers, with nothing new
    assert set(paths) == {"/positions?key=s3cret%2Fkey"}
    stopped = wait_for_action(log, "stopped")["anrad"]
    assert (stopped["scored"], stopped["troubles"]) == (12, {"feed-failed": 5})
    written = [path.read_text("latin-1") for path in tmp_path.rglob("*.*") if path.is_file()]
    assert len(written) >= 3
    assert "s3cret" not in "".join([process.said, *written])


def test_a_key_in_a_header_stays_with_its_server_and_out_of_a_recording(key_options, tmp_path):
    keys = []

    def answer(request):
        keys.append((request.path, request.headers["x-api-key"]))
        body = fleet.gtfs_message(fleet.drive("a", "inner", 0, 9))
        onward = {"/": "/moved", "/moved": f"{cdn}/cdn"}.get(request.path)
        return (302, {"Location": onward}, b"") if onward else (200, {}, body)

    with web_server(answer) as url, web_server(answer) as cdn:
        feed = "--feed", url + "/", *key_options, "--key-header", "x-api-key"
        with agent("record", "-o", tmp_path / "rec", *feed):
            wait_for(lambda: len(keys) > 3)
    assert keys[:3] == [("/", KEY), ("/moved", KEY), ("/cdn", None)]
    run("anrad-compile", tmp_path / "rec", "-o", tmp_path / "m")
    assert b"s3cret" not in (tmp_path / "m").read_bytes()


def test_a_key_is_never_sent_in_the_clear_or_left_unused(fleet_model, key_options):
    for url, message in [
        ("http://transit.invalid/?key={key}", "use https"),
        ("https://transit.invalid/?key=s3cret", "a key needs key_file"),
        ("https://me:s3cret@transit.invalid/", "give a password with key_file"),
    ]:
        said = refusal("anrad-agent", "run", fleet_model, "--feed", url, *key_options)
        assert message in said
        assert "s3cret" not in said


def test_a_can_bus_is_read_through_python_can(can_model, log):
    """The kernel may have no CAN, so the bus is one behind socketcand's protocol."""
    frames = sorted(can_frames(3) + [(1001 + n / 9, 0x555, b"\1") for n in range(5)])
    with socket.create_server(("127.0.0.1", 0)) as gateway:
        gateway.settimeout(60)
        address = f"can://socketcand/can0?host=127.0.0.1&port={gateway.getsockname()[1]}"
        with (
            agent("run", can_model, "--feed", address, "--alerts", log, "--heartbeat", "0.2"),
            gateway.accept()[0] as bus,
        ):
            bus.sendall(b"< hi >")
            for order in b"< open can0 >", b"< rawmode >":
                assert bus.recv(99) == order
                bus.sendall(b"< ok >")
            wait_for_action(log, "heartbeat", len(with_action(log, "heartbeat")) + 2)
            for moment, name, data in frames:
                bus.sendall(
                    f"< frame {name:0{8 if name > 0x7FF else 3}X} {moment} {data.hex()} >".encode()
                )
            wait_for_frames(log, len(frames))
    assert ["id 0x555 is new" in alert["message"] for alert in alerts_in(log)] == [True]


def test_a_key_does_not_follow_a_redirect_out_of_tls(
    fleet_model, key_options, tmp_path, log, monkeypatch
):
    tls, asked = loopback_tls(tmp_path / "pem"), []
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "pem"))
    with (
        web_server(lambda request: asked.append(request.path) or (404, {}, b"")) as plain,
        web_server(lambda request: (301, {"Location": plain + request.path}, b""), tls) as url,
        agent("run", fleet_model, "--feed", url + "/?key={key}", *key_options, "--alerts", log),
    ):
        assert "in the clear" in wait_for_action(log, "feed-failed")["message"]
    assert not asked


@pytest.mark.parametrize("when", ["3000", "Fri, 31 Dec 2100 23:59:59 GMT"])
def test_a_server_that_asks_for_a_pause_gets_it(fleet_model, log, monkeypatch, when):
    asked = []
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with web_server(lambda _: asked.append(1) or (429, {"Retry-After": when}, b"")) as url:
        more = "--poll", "0.1", "--alerts", log, "--heartbeat", "0.1"
        with agent("run", fleet_model, "--feed", url, *more):
            wait_for_action(log, "feed-failed")
            wait_for_action(log, "heartbeat", len(with_action(log, "heartbeat")) + 4)
    assert len(asked) == 1


@pytest.mark.parametrize("form", ["gpsd", "nmea"])
def test_two_senders_with_the_same_names_are_two_vehicles(fleet_model, log, form):
    def text(start):
        reports = fleet.drive(0, "inner", start, 20, offset=3 * start)
        if form == "nmea":
            return "".join(map(fleet.nmea_lines, reports))
        fixes = (
            {"class": "TPV", "device": "/dev/gps0", "lat": 52 + start / 10 + n / 1e4, "lon": 13.0}
            | {"time": f"2027-01-02T10:00:{n:02}.0Z"}
            for n in range(20)
        )
        return "".join(json.dumps(fix) + "\n" for fix in fixes)

    more = "--alerts", log, "--heartbeat", "0.1"
    with ExitStack() as stack:
        if form == "nmea":
            stack.enter_context(
                agent("run", fleet_model, "--feed", f"tcp://:{(port := free_port())}", *more)
            )
            senders = [socket.create_connection(("127.0.0.1", port)) for _ in range(2)]
        else:
            daemons = [
                stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)
            ]
            feeds = [f"--feed=gpsd://:{daemon.getsockname()[1]}" for daemon in daemons]
            stack.enter_context(agent("run", fleet_model, *feeds, *more))
            senders = [daemon.accept()[0] for daemon in daemons]
        for start, sender in enumerate(senders):
            stack.enter_context(sender).sendall(text(start).encode())
        wait_for_frames(log, 40)


@pytest.mark.parametrize("interface", [name for name in LISTEN_ONLY if LISTEN_ONLY[name]])
def test_an_adapter_is_opened_to_listen_only(interface, monkeypatch):
    def refuse(**settings):
        raise AnradError(settings)

    monkeypatch.setattr(can, "Bus", refuse)
    with pytest.raises(AnradError) as opened:
        transport_for(f"can://{interface}/0?bitrate=500000", FeedOptions()).serve(None)
    ((name, value),) = LISTEN_ONLY[interface].items()
    assert opened.value.args[0][name] == value
    # A driver swallows a setting that it does not know.
    package = Path(can.__file__).parent.parent / can.interfaces.BACKENDS[interface][0].replace(
        ".", "/"
    )
    sources = package.glob("*.py") if package.is_dir() else [package.with_suffix(".py")]
    assert any(re.search(rf'\b{name}(: |=|")', source.read_text()) for source in sources)


def test_an_adapter_that_cannot_only_listen_needs_leave():
    with pytest.raises(AnradError, match="acknowledge=true"):
        transport_for("can://gs_usb/0", FeedOptions())
    assert transport_for("can://gs_usb/0?acknowledge=true", FeedOptions())
