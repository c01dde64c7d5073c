"""What tracing costs: time for each call beside two peers, and the agent's CPU and memory.

Usage: tracing.py, as root. The load runs on one core and the agent on another.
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
from pathlib import Path

import psutil
from common import BIN, compile_bytecode, run

from anrad.feeds.calls.cgroups import unified_root
from anrad.model_format.storage import load, save

HERE = Path(__file__).resolve().parent
LOAD_CORE, AGENT_CORE = sorted(os.sched_getaffinity(0))[:2]
CGROUP = f"/anrad-benchmark-{os.getpid()}"
ROUNDS = 7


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
def agent(scratch, *more):
    log = scratch / "alerts.jsonl"
    sinks = "--alerts", log, "--metrics", scratch / "anrad.prom", *more
    command = [BIN / "anrad-agent", "run", scratch / "model", "--cgroup", CGROUP, *sinks]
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
def bpftrace(pid):
    script = f"tracepoint:raw_syscalls:sys_enter /pid == {pid}/ {{ @[args->id] = count(); }}"
    start = 'mount -t tracefs none /sys/kernel/tracing; exec bpftrace -e "$0"'
    with subprocess.Popen(
        ["unshare", "-m", "sh", "-c", start, script], stdout=subprocess.PIPE
    ) as peer:
        peer.stdout.readline()
        time.sleep(0.5)
        yield
        peer.send_signal(signal.SIGINT)
        assert b"@[" in peer.communicate()[0]


def cost_of_a_call(scratch):
    os.chdir(HERE.parent)
    empty = runpy.run_path("probe_build.py")["compile_bpf"]("benchmarks/empty.bpf.c")
    tracers = {
        "untraced": lambda _: nullcontext(),
        "an empty BPF program": lambda _: empty_program(empty),
        "bpftrace, counting": bpftrace,
        "anrad": lambda _: agent(scratch),
        "anrad, a process not watched": lambda _: agent(scratch),
    }
    times = {name: [] for name in tracers}
    for _ in range(ROUNDS):
        for name, tracer in tracers.items():
            work = Load(scratch, "flat-out", 5_000_000, watched=name == "anrad")
            with tracer(work.pid):
                times[name].append(work.nanoseconds())
    untraced = statistics.median(times.pop("untraced"))
    print(f"a call takes {untraced:.0f} ns untraced; added to that, as the median of {ROUNDS}:")
    for name, rounds in times.items():
        print(f"  {name:30} {statistics.median(rounds) - untraced:6.1f} ns")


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
        f"{process.totals['frames']:,} scored, {process.totals['lost_frames']:,} lost"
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
        peak = Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]
        print(f"  {'at its highest':46} {int(peak) * 1024 / 1e6:.1f} MB")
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
    for work in [("flat-out", 500_000), ("forks", 500)] * 2:
        run("anrad-agent", "record", "-o", scratch / "rec", "--", scratch / "calls", *work)
    run("anrad-compile", scratch / "rec", "-o", scratch / "model")
    os.mkdir(unified_root() + CGROUP)
    try:
        for part in cost_of_a_call, losses_and_cpu, memory:
            part(scratch)
    finally:
        os.rmdir(unified_root() + CGROUP)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
