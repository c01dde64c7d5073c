"""What tracing costs: time for each call beside two peers, and the agent's CPU and memory.

Usage: tracing.py, as root, with bpftrace, nginx and wrk.
The load runs on one core and the agent on another.
"""

import ctypes
import json
import os
import runpy
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import product
from pathlib import Path

import psutil
from common import BIN, compile_bytecode, run

from anrad.feeds.calls.cgroups import unified_root
from anrad.model_format.storage import load, save

HERE = Path(__file__).resolve().parent
LOAD_CORE, AGENT_CORE = sorted(os.sched_getaffinity(0))[:2]
CGROUP = f"/anrad-benchmark-{os.getpid()}"
ROUNDS = 7
NGINX_CONFIG = """
daemon off; master_process off; pid {0}/nginx.pid; error_log {0}/error.log; events {{}}
http {{
  access_log {0}/access.log; client_body_temp_path {0}/t; proxy_temp_path {0}/t;
  fastcgi_temp_path {0}/t; uwsgi_temp_path {0}/t; scgi_temp_path {0}/t;
  server {{ listen 127.0.0.1:{1}; root {0}/site; }}
}}
"""
COUNTING = "tracepoint:raw_syscalls:sys_enter /pid == PID/ { @[args->id] = count(); }"
OPENS = (
    'tracepoint:syscalls:sys_enter_openat /pid == PID/ { printf("%s\\n", str(args->filename)); }'
)
CALLS = 'tracepoint:raw_syscalls:sys_exit /pid == PID/ { printf("%d %d\\n", tid, args->id); }'


class Load(subprocess.Popen):
    def __init__(self, scratch, *arguments, watched=True):
        command = [scratch / "calls", *map(str, arguments)]
        super().__init__(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        os.sched_setaffinity(self.pid, {LOAD_CORE})
        if watched:
            Path(unified_root() + CGROUP, "cgroup.procs").write_text(str(self.pid))

    def nanoseconds(self):
        return float(self.communicate("\n")[0])


@contextmanager
def agent(scratch, *more, model="model"):
    log = scratch / "alerts.jsonl"
    sinks = "--alerts", log, "--metrics", scratch / "anrad.prom", *more
    command = [BIN / "anrad-agent", "run", scratch / model, "--cgroup", CGROUP, *sinks]
    with open(scratch / "said", "w") as said:
        process = psutil.Popen(command, stderr=said)
    while not (scratch / "said").read_text():
        time.sleep(0.05)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()
    process.totals = json.loads(log.read_text().splitlines()[-1])["anrad"]


@contextmanager
def empty_program(code):
    libbpf = ctypes.CDLL("libbpf.so.1")

    def call(name, *arguments):
        function = getattr(libbpf, name)
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    loaded = call("bpf_object__open_mem", code, ctypes.c_size_t(len(code)), None)
    assert libbpf.bpf_object__load(loaded) == 0
    link = call("bpf_program__attach", call("bpf_object__next_program", loaded, None))
    assert link
    yield
    libbpf.bpf_link__destroy(link)
    libbpf.bpf_object__close(loaded)


@contextmanager
def bpftrace(scratch, script, pid):
    start = 'mount -t tracefs none /sys/kernel/tracing; exec bpftrace -e "$0"'
    command = ["unshare", "-m", "sh", "-c", start, script.replace("PID", str(pid))]
    with open(scratch / "printed", "w") as out, subprocess.Popen(command, stdout=out) as peer:
        while not (scratch / "printed").stat().st_size:
            time.sleep(0.05)
        time.sleep(1)
        yield
        peer.send_signal(signal.SIGINT)
    assert (scratch / "printed").read_text().count("\n") > 4


def cost_of_a_call(scratch):
    os.chdir(HERE.parent)
    empty = runpy.run_path("probe_build.py")["compile_bpf"]("benchmarks/empty.bpf.c")
    tracers = {
        "untraced": lambda _: nullcontext(),
        "an empty BPF program": lambda _: empty_program(empty),
        "bpftrace, counting": partial(bpftrace, scratch, COUNTING),
        "anrad": lambda _: agent(scratch),
        "anrad, a process not watched": lambda _: agent(scratch),
    }
    jobs = {
        "a call": ("flat-out", 1_000_000),
        "an open and a close": ("opens", 200_000, scratch / "site/index.html"),
    }
    times = {job: {name: [] for name in tracers} for job in jobs}
    for _, (name, tracer), job in product(range(ROUNDS), tracers.items(), jobs):
        if job == "a call" or "bpftrace" not in name:
            works = [Load(scratch, *jobs[job], watched=name == "anrad") for _ in range(5)]
            with tracer(works[0].pid):
                each = [work.nanoseconds() for work in works]
            times[job][name].append(each[0] if "bpftrace" in name else min(each))
    for job, by_tracer in times.items():
        untraced = statistics.median(by_tracer.pop("untraced"))
        print(f"{job} takes {untraced:.0f} ns untraced; added, as the median of {ROUNDS} rounds:")
        for name, rounds in by_tracer.items():
            if rounds:
                print(f"  {name:30} {statistics.median(rounds) - untraced:6.1f} ns")


@contextmanager
def nginx(scratch):
    """Give its pid, and a function that loads it for some seconds and gives its rate."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (scratch / "nginx.conf").write_text(NGINX_CONFIG.format(scratch, port))

    def requests_a_second(seconds):
        (scratch / "access.log").write_text("")
        wrk = ["wrk", "-t1", "-c16", f"-d{seconds}", f"http://127.0.0.1:{port}/index.html"]
        return float(subprocess.check_output(wrk).split(b"Requests/sec:")[1].split()[0])

    command = ["/usr/sbin/nginx", "-e", scratch / "error.log", "-c", scratch / "nginx.conf"]
    with subprocess.Popen(command) as server:
        os.sched_setaffinity(server.pid, {LOAD_CORE})
        Path(unified_root() + CGROUP, "cgroup.procs").write_text(str(server.pid))
        time.sleep(0.5)
        try:
            yield server.pid, requests_a_second
        finally:
            server.terminate()


def cost_to_nginx(scratch):
    """wrk shares the agent's core, as it does bpftrace's."""
    with nginx(scratch) as (pid, requests_a_second):
        record = "record", "-o", scratch / "nginx.rec", "--cgroup", CGROUP, "--duration", "11"
        with subprocess.Popen([BIN / "anrad-agent", *record], stderr=subprocess.DEVNULL):
            requests_a_second(10)
        run("anrad-compile", scratch / "nginx.rec", "-o", scratch / "nginx.anrad")
        tracers = {
            "untraced": nullcontext,
            "anrad": lambda: agent(scratch, model="nginx.anrad"),
            "bpftrace, printing calls and paths": lambda: bpftrace(scratch, CALLS + OPENS, pid),
            "bpftrace, printing only paths": lambda: bpftrace(scratch, OPENS, pid),
        }
        rates = {name: [] for name in tracers}
        for _, (name, tracer) in product(range(ROUNDS), tracers.items()):
            with tracer():
                rates[name].append(requests_a_second(2))
        with agent(scratch, model="nginx.anrad") as process:
            before = cpu_seconds(process)
            requests_a_second(20)
            share = (cpu_seconds(process) - before) / 20
    millions = process.totals["scored"] / 20e6
    print(
        f"watching nginx at {millions:.2f} million calls a second takes {share:.1%} of a core: "
        f"{share / millions:.1%} for a million"
    )
    untraced = statistics.median(rates.pop("untraced"))
    print(f"nginx serves {untraced:,.0f} requests a second untraced; it loses to:")
    for name, rounds in rates.items():
        print(f"  {name:36} {1 - statistics.median(rounds) / untraced:6.1%}")


def many_files(scratch):
    """With nginx's model, so that every file is strange."""
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        agent(scratch, model="nginx.anrad") as process,
    ):
        each = Load(scratch, "distinct", 1_000_000, folder).nanoseconds()
        time.sleep(1)
        peak = highest_megabytes(process)
    print(
        f"a million distinct files, {1e9 / each:,.0f} a second: {peak:.1f} MB at the highest; "
        f"{process.totals['lost_effects']:,} of 3 million effects lost"
    )


def highest_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def cpu_seconds(process):
    tasks = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in tasks) / 1e9


def share_of_a_core(process, work):
    before, start = cpu_seconds(process), time.monotonic()
    work()
    return f"{100 * (cpu_seconds(process) - before) / (time.monotonic() - start):.2f}% of a core"


def losses_and_cpu(scratch):
    with agent(scratch) as process:
        each = Load(scratch, "flat-out", 100_000_000).nanoseconds()
    print(
        f"flat out, {1e3 / each:.1f} million calls a second: "
        f"{process.totals['scored']:,} scored, {process.totals['lost_frames']:,} lost"
    )
    with agent(scratch) as process:
        busy = Load(scratch, "paced", 1_000_000, 10)
        print(f"a million calls a second: {share_of_a_core(process, busy.nanoseconds)}")
        sleeper = Load(scratch, "flat-out", 1)
        time.sleep(1)
        print(f"idle: {share_of_a_core(process, lambda: time.sleep(30))}")
        sleeper.nanoseconds()


def memory(scratch):
    def show(stage):
        time.sleep(1)
        print(f"  {stage:46} {process.memory_info().rss / 1e6:.1f} MB")

    stored = load(scratch / "model")
    print("resident memory, with the ring buffer:")
    with agent(scratch) as process:
        Load(scratch, "flat-out", 10_000_000).nanoseconds()
        show("tracing")
        for stage in "100,000", "200,000":
            Load(scratch, "forks", 100_000).nanoseconds()
            show(f"after {stage} short-lived processes")
        for reloads in range(1, 101):
            save(
                stored._replace(model=stored.model._replace(preset=str(reloads))), scratch / "model"
            )
            process.send_signal(signal.SIGHUP)
            while (scratch / "said").read_text().count("reloaded") < reloads:
                Load(scratch, "flat-out", 200_000).nanoseconds()
            if reloads in (10, 100):
                show(f"after {reloads} reloads")
        print(f"  {'at its highest':46} {highest_megabytes(process):.1f} MB")
    print(f"  calls lost meanwhile: {process.totals['lost_frames']:,}")
    # The socket never answers, but this shows what the TLS library weighs.
    with socket.create_server(("127.0.0.1", 0)) as collector:
        url = f"tls://127.0.0.1:{collector.getsockname()[1]}"
        with agent(scratch, "--syslog", url) as process:
            Load(scratch, "flat-out", 10_000_000).nanoseconds()
            show("tracing, with a TLS sink")


def main(scratch):
    os.sched_setaffinity(0, {AGENT_CORE})
    compile_bytecode()
    subprocess.run(["gcc", "-O2", "-static", HERE / "calls.c", "-o", scratch / "calls"], check=True)
    (scratch / "site").mkdir()
    (scratch / "site/index.html").write_text("hello " * 100)
    opens = "opens", 100_000, scratch / "site/index.html"
    for work in [("flat-out", 500_000), ("forks", 500), opens] * 2:
        run("anrad-agent", "record", "-o", scratch / "rec", "--", scratch / "calls", *work)
    run("anrad-compile", scratch / "rec", "-o", scratch / "model")
    os.mkdir(unified_root() + CGROUP)
    try:
        for part in cost_of_a_call, cost_to_nginx, many_files, losses_and_cpu, memory:
            part(scratch)
    finally:
        os.rmdir(unified_root() + CGROUP)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
