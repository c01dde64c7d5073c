"""Generated input with known structure."""

import numpy as np

from anrad.feeds.stored import StoredFeed
from anrad.model_format.frames import Labels
from anrad.model_format.model import Reading

REQUESTS = [
    "accept4 read stat openat fstat sendfile close close",
    "accept4 read stat write close",
    "epoll_wait clock_gettime epoll_wait",
]
INTRUSION = ["accept4", "read", "stat", "execve", "dup2", "dup2", "socket", "connect", "chmod"]


def service_calls(requests, seed=0):
    picks = np.random.default_rng(seed).integers(len(REQUESTS), size=requests)
    return " ".join(REQUESTS[pick] for pick in picks).split()


def machine_rows(count, seed=0):
    """Speed follows the gear and heat follows the speed. The noise follows nothing."""
    random = np.random.default_rng(seed)
    gear = random.integers(3, size=count)
    speed = 20 * gear + random.uniform(0, 10, count)
    return {
        "gear": np.array(["low", "mid", "high"])[gear],
        "speed": speed.round(2),
        "heat": (2 * speed + random.uniform(0, 5, count)).round(2),
        "noise": random.uniform(0, 1, count).round(3),
    }


def write_csv(path, columns):
    rows = zip(*(np.asarray(column).tolist() for column in columns.values()), strict=True)
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [columns, *rows]))
    return path


def read_frames(*paths, reading=None, warn=lambda _: None, **options):
    """Flatten a feed into one dictionary a frame."""
    frames = []
    for batch in StoredFeed(list(map(str, paths)), reading or Reading(), warn, **options):
        columns = {**batch.columns, "context": batch.context}
        plain = {name: _plain(column) for name, column in columns.items()}
        plain |= {name: _plain(getattr(batch, name)) for name in ("row", "owner", "time")}
        plain["stream"] = [batch.streams[slot].name for slot in batch.stream]
        frames += [dict(zip(plain, row, strict=True)) for row in zip(*plain.values(), strict=True)]
    return frames


def _plain(column):
    if isinstance(column, Labels):
        return [column.names[code] if code >= 0 else None for code in column.codes]
    return [None if value != value else value for value in column.tolist()]
