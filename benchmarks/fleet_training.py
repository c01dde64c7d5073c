"""The time and memory of compiling 10 and 100 million calls. Usage: fleet_training.py DATA

Each host's recording replays ADFA-LD's normal traces in another order, as four programs, with one
call in a thousand changed.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from common import measured, read_traces

from anrad.feeds.calls.runs import Run, batch_of_runs
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.model_format.frames import Labels, Stream

CALLS_A_HOST = 2_000_000
PROGRAMS = [f"/usr/bin/service-{number}" for number in range(4)]
NAMES = list(map(str, range(341)))
AT_ONCE = 100


def record_host(path, traces, random):
    streams = [Stream("", str(slot)) for slot in range(AT_ONCE)]
    calls = 0
    with closing(RecordingWriter(path, 1 << 30)) as writer:
        while calls < CALLS_A_HOST:
            chosen = random.integers(len(traces), size=AT_ONCE).tolist()
            codes = np.concatenate([traces[index] for index in chosen])
            changed = random.integers(len(codes), size=len(codes) // 1000)
            codes[changed] = random.choice(codes, len(changed))
            runs = [
                Run(len(traces[index]), slot, index % len(PROGRAMS), slot + 1, 1, calls / 50, False)
                for slot, index in enumerate(chosen)
            ]
            ended = range(AT_ONCE)
            writer.add(batch_of_runs(runs, Labels(codes, NAMES), PROGRAMS, (), streams, ended))
            calls += len(codes)
    return calls


def main(data):
    traces = [np.array(trace, np.int32) for trace in read_traces(data / "adfa-ld/train")]
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{host:02}.rec") for host in range(50)]
        calls = [record_host(file, traces, random) for file in files]
        for hosts in 5, 50:
            seconds, peak = measured("anrad-compile", *files[:hosts], "-o", Path(folder, "model"))
            print(f"{sum(calls[:hosts]):,} calls: {seconds:.1f} s, {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
