"""One Dask worker beside two, and what a large fleet would cost. Usage: fleet_training.py DATA

Each host's recording replays ADFA-LD's normal traces in another order, as four programs, with one
call in a thousand changed. The cluster runs on this machine, and each worker has one thread.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from common import BIN, compile_bytecode, read_traces
from distributed import Client

from anrad.compiler.detectors.rsrng.store import MixStore
from anrad.compiler.store.frames import FrameStore
from anrad.feeds.calls.runs import Run, batch_of_runs
from anrad.feeds.job import CALL_FEATURES
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.feeds.stored import StoredFeed
from anrad.feeds.workers import INLINE
from anrad.model_format.effects import READ, Effect
from anrad.model_format.frames import Labels, Stream
from anrad.model_format.model import Reading

HOSTS, FEW_HOSTS, IDLE_HOSTS, EFFECTS = 40, 4, 500, 50_000
FLEET_HOSTS, FLEET_SECONDS, FLEET_WORKERS = 1000, 7 * 86_400, 16
CALLS_A_SECOND, EFFECTS_A_SECOND = 1000, 1  # assumed, on each host of that fleet
CALLS_A_HOST = 2_000_000
PROGRAMS = [f"/usr/bin/service-{number}" for number in range(4)]
NAMES = list(map(str, range(341)))
AT_ONCE = 100


class Cost(NamedTuple):
    seconds: float
    compiler: float  # CPU seconds, as are the next two
    scheduler: float
    workers: float
    memory: int  # of the compiler, at its peak
    disk: int  # in its TMPDIR
    model: bytes

    @property
    def parts(self):
        """The serial and the spread seconds."""
        return np.array([self.compiler + self.scheduler, self.workers])


def record_host(path, traces, random, wanted=CALLS_A_HOST, at_once=AT_ONCE, effects=0):
    streams = [Stream("", str(slot), path.stem) for slot in range(at_once)]
    calls = 0
    with closing(RecordingWriter(path, 1 << 30)) as writer:
        while calls < wanted:
            chosen = random.integers(len(traces), size=at_once).tolist()
            codes = np.concatenate([traces[index] for index in chosen])
            changed = random.integers(len(codes), size=len(codes) // 1000)
            codes[changed] = random.choice(codes, len(changed))
            runs = [
                Run(len(traces[index]), slot, index % len(PROGRAMS), slot + 1, 1, calls / 50, False)
                for slot, index in enumerate(chosen)
            ]
            batch = batch_of_runs(runs, Labels(codes, NAMES), PROGRAMS, (), streams, range(at_once))
            if effects:
                frames = np.sort(random.integers(len(codes), size=effects)).tolist()
                read = [Effect(n, READ, f"/srv/shop/pages/page-{n % 200}.html") for n in frames]
                batch = batch._replace(effects=read)
            writer.add(batch)
            calls += len(codes)
    return calls


@contextmanager
def started(*arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # as Dask's nanny would set
    command = [sys.executable, "-m", "dask", *map(str, arguments)]
    with psutil.Popen(command, env=one_thread, **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def cluster(workers, folder):
    """Give the scheduler's address, and the processes with the scheduler first."""
    file = folder / f"scheduler-{workers}.json"
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    worker = "worker", "--no-nanny", "--nthreads", 1, "--local-directory", folder
    with ExitStack() as stack:
        processes = [
            stack.enter_context(started(*role, *loopback, "--scheduler-file", file))
            for role in [("scheduler", "--port", 0), *[worker] * workers]
        ]
        with Client(scheduler_file=str(file), timeout=60) as client:
            client.wait_for_workers(workers, 60)
        yield json.loads(file.read_text())["address"], processes


def compiled(files, model, address=None, processes=()):
    def used():
        return np.array([sum(process.cpu_times()[:2]) for process in processes] or [0])

    command = [
        BIN / "anrad-compile",
        *files,
        "-o",
        model,
        *["--scheduler", address] * bool(address),
    ]
    before, own, start, memory, disk = used(), sum(os.times()[2:4]), time.perf_counter(), 0, 0
    with tempfile.TemporaryFile() as said, subprocess.Popen(command, stderr=said) as compiler:
        while compiler.poll() is None:
            with suppress(OSError, TypeError):  # it is ending
                status = Path(f"/proc/{compiler.pid}/status").read_text()
                memory = 1024 * int(re.search(r"VmHWM:\s+(\d+)", status)[1])
                opened = map(Path.stat, Path(f"/proc/{compiler.pid}/fd").iterdir())
                disk = max(disk, sum(file.st_size for file in opened if not file.st_nlink))
            time.sleep(0.1)
        seconds, own = time.perf_counter() - start, sum(os.times()[2:4]) - own
        if compiler.returncode:
            said.seek(0)
            sys.exit(said.read().decode())
    scheduler, *workers = used() - before
    return Cost(seconds, own, scheduler, sum(workers), memory, disk, model.read_bytes())


def index_bytes(files):
    """Measure what the stores keep in memory, which grows with the input as nothing else does."""
    tracemalloc.start()
    with closing(FrameStore(CALL_FEATURES)) as store, closing(MixStore()) as mixes:
        for runs in StoredFeed(list(map(str, files)), Reading(), print).in_runs(INLINE):
            store.add(runs)
        store.flush()
        mixes.count(store.general, INLINE)
        traces = tracemalloc.take_snapshot().filter_traces(
            [tracemalloc.Filter(True, "*/compiler/*")]
        )
    tracemalloc.stop()
    return sum(trace.size for trace in traces.traces)


def report(title, calls, cost):
    print(
        f"{calls:>11,} calls, {title + ':':12} {cost.seconds:5.1f} s, {cost.memory / 1e6:.0f} MB;",
        f"CPU seconds: compiler {cost.compiler:.1f}, scheduler {cost.scheduler:.1f},",
        f"workers {cost.workers:.1f}",
        flush=True,
    )


def forecast(a_call, a_host, an_effect, memory, index, disk):
    for name, parts, unit, factor in [
        ("a call", a_call, "ns", 1e9),
        ("a host", a_host, "ms", 1e3),
        ("an effect", an_effect, "us", 1e6),
    ]:
        print(f"{name}: {parts[0] * factor:.1f} {unit} serial, {parts[1] * factor:.1f} spread")
    print(f"a call: {disk:.1f} bytes of TMPDIR, and {index:.4f} of memory")
    calls, effects = (FLEET_HOSTS * FLEET_SECONDS * n for n in (CALLS_A_SECOND, EFFECTS_A_SECOND))
    serial, spread = (calls * a_call + FLEET_HOSTS * a_host + effects * an_effect) / 3600
    print(
        f"{FLEET_HOSTS:,} hosts for {FLEET_SECONDS // 86_400} days, each with {CALLS_A_SECOND:,}",
        f"calls and {EFFECTS_A_SECOND} effect a second, all recorded (extrapolated):",
        f"\n  {serial:.1f} serial and {spread:.1f} spread CPU hours, so",
        f"{max(serial, spread / FLEET_WORKERS):.1f} to {serial + spread / FLEET_WORKERS:.1f}",
        f"hours on {FLEET_WORKERS} workers;",
        f"{(memory + calls * index) / 1e9:.1f} GB of memory, {calls * disk / 1e12:.1f} TB of disk",
    )


def main(data):
    compile_bytecode()
    traces = [np.array(trace, np.int32) for trace in read_traces(data / "adfa-ld/train")]
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        model, busy = folder / "model", folder / "busy.rec"
        files = [folder / f"host-{host}.rec" for host in range(HOSTS)]
        idle = [folder / f"idle-{host}.rec" for host in range(IDLE_HOSTS)]
        with ThreadPoolExecutor(2) as threads:
            calls = list(threads.map(record_host, files, repeat(traces), random.spawn(HOSTS)))
        idle_calls = sum(record_host(file, traces, random, 1, 1) for file in idle)
        record_host(busy, traces, random, 1, effects=EFFECTS)
        few, few_calls, all_calls = files[:FEW_HOSTS], sum(calls[:FEW_HOSTS]), sum(calls)

        report("no cluster", few_calls, alone := compiled(few, model))
        with cluster(1, folder) as dask:
            compiled(idle[:1], model, *dask)  # so that its imports are done
            report("one worker", all_calls, one := compiled(files, model, *dask))
        with cluster(2, folder) as dask:
            compiled(idle[:8], model, *dask)
            report("two workers", all_calls, two := compiled(files, model, *dask))
            report("two workers", few_calls, small := compiled(few, model, *dask))
            hosts, effects = (compiled([*few, *more], model, *dask) for more in (idle, [busy]))
        if one.model != two.model or alone.model != small.model:
            sys.exit("the models differ")
        print(f"two workers are {one.seconds / two.seconds:.2f} times as fast as one")
        print("the model has the same bytes with two workers as with one, and as with none")

        a_call = (two.parts - small.parts) / (all_calls - few_calls)
        a_host = (hosts.parts - small.parts - idle_calls * a_call).clip(0) / IDLE_HOSTS
        an_effect = (effects.parts - small.parts).clip(0) / EFFECTS
        index = (index_bytes(files[:4]) - index_bytes(files[:1])) / sum(calls[1:4])
        forecast(a_call, a_host, an_effect, two.memory, index, two.disk / all_calls)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
