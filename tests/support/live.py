"""Real processes for the tests of tracing: agents, puppets to watch, and cgroups to put them in."""

import json
import os
import signal
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from system_calls import syscalls

from anrad.feeds.calls.cgroups import unified_root
from support.commands import BIN, program
from support.mapping import checked

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def wait_for(condition, what="the condition"):
    """The limit only ends a test that hangs; no test asserts how long something took."""
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.03)
    return found


def records_in(log, check=checked):
    """Every record that any test reads must also fit the index template."""
    with suppress(FileNotFoundError):
        lines = Path(log).read_text().splitlines(keepends=True)
        return [check(json.loads(line)) for line in lines if line.endswith("\n")]
    return []


def with_action(log, *actions):
    return [record for record in records_in(log) if record["event"]["action"] in actions]


def alerts_in(log, fewest=1):
    """Records that only add a cause have a count of 0, and depend on how the batches fell."""
    alerts = (record for record in records_in(log) if record["event"]["kind"] == "alert")
    return [alert for alert in alerts if alert["anrad"]["count"] >= fewest]


def wait_for_action(log, action, count=1):
    wait_for(lambda: len(with_action(log, action)) >= count, action)
    return with_action(log, action)[count - 1]


def wait_for_frames(log, count, at_least=False):
    """Wait for a heartbeat that has counted so many."""

    def counted():
        return max(
            (record["anrad"]["scored"] for record in with_action(log, "heartbeat")), default=0
        )

    wait_for(lambda: counted() >= count, f"{count} frames")
    assert at_least or counted() == count


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def loopback_tls(pem):
    """Give a server's context, and write its key and certificate."""
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    made = [program("openssl"), *request.split(), "-keyout", "-", "-out", "-"]
    pem.write_bytes(subprocess.check_output(made))
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(pem)
    return context


class Puppet(subprocess.Popen):
    def __init__(self, command, **options):
        super().__init__(command, bufsize=0, **PIPES, **options)

    def do(self, *orders):
        for order in orders:
            self.stdin.write(order.encode())
            assert self.stdout.readline() == b"done\n"

    def rest(self):
        """Wait until it is back in the read that follows its answer."""
        threads = [psutil.Process(thread.id) for thread in psutil.Process(self.pid).threads()]
        wait_for(lambda: all(thread.status() == psutil.STATUS_SLEEPING for thread in threads))

    def misbehave(self, call="getsid"):
        self.do("work 100", f"odd {syscalls()[call]}")


@contextmanager
def agent(*arguments, **options):
    """Run an agent from when it has started until the block ends."""
    command = [BIN / "anrad-agent", *map(str, arguments)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        first = process.stderr.readline()
        assert first.startswith(("watching", "recording")), first + process.stderr.read()
        try:
            yield process
        finally:
            process.send_signal(signal.SIGCONT)
            process.terminate()
            process.said = first + process.stderr.read()
    assert "Traceback" not in process.said, process.said


@contextmanager
def cgroup(path):
    folder = Path(unified_root() + path)
    folder.mkdir()
    try:
        yield folder
    finally:
        remove_cgroup(folder)


def remove_cgroup(folder):
    def is_gone():
        for inner, _, _ in os.walk(folder, topdown=False):
            with suppress(OSError):
                os.rmdir(inner)
        return not folder.exists()

    wait_for(is_gone, f"{folder} to empty")


def inside(folder, *command):
    return ["/bin/sh", "-c", f'echo 0 > "{folder}/cgroup.procs"; exec "$@"', "sh", *command]
