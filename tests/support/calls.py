"""Made-up batches of system calls with processes and times, and recordings of them."""

import numpy as np

from anrad.feeds.calls.runs import Run, batch_of_runs
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.model_format.frames import Labels, Process, Sighting, Stream

NOON = 1_800_000_000.0


def process_batch(calls, program="/bin/web", pid=10, time=NOON, started_by="", parent=1, **details):
    """One process from its first call to its last."""
    names, codes = np.unique(calls, return_inverse=True)
    process = Process(program, started_by, pid, parent, **{"user": 0, "binary": "v1", **details})
    runs = [
        Run(min(128, len(calls) - start), 0, 0, pid, start + 1, time, False)
        for start in range(0, len(calls), 128)
    ]
    sightings = [Sighting(0, 0, process, bool(started_by))]
    labels = Labels(codes.astype(np.int32), names.tolist())
    return batch_of_runs(runs, labels, [program], sightings, [Stream("", str(pid))], [0])


def write_recording(path, batches):
    writer = RecordingWriter(str(path), 1 << 30)
    for batch in batches:
        writer.add(batch)
        writer.flush()
    writer.close()
    return path
