"""Road traffic to test on: simulated by SUMO or taken from NGSIM, with synthetic anomalies."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from common import BIN
from pyarrow import csv, parquet

from anrad.feeds.stored import StoredFeed
from anrad.model_format.model import Reading

KINDS = "sudden stop", "speeding car", "speeding truck", "tailgating", "leaving the road"
SECONDS = 20  # that an anomaly lasts
TYPES = """<additional><vTypeDistribution id="mixed">
<vType id="car" probability="0.85" speedFactor="normc(1,0.08,0.8,1.2)"/>
<vType id="truck" vClass="truck" probability="0.15" speedFactor="normc(0.7,0.04,0.6,0.8)"/>
</vTypeDistribution></additional>"""


class Track(NamedTuple):
    name: str
    type: str
    time: np.ndarray
    x: np.ndarray
    y: np.ndarray
    speed: np.ndarray


def simulate(folder, name, minutes, seed):
    """A town of 5 by 5 crossings with lights, two lanes each way, and 70 km/h."""
    import sumo

    def run(*words):
        subprocess.run(list(map(str, words)), cwd=folder, check=True, capture_output=True)

    (folder / "types.xml").write_text(TYPES)
    town = (
        "--grid.number=5",
        "--grid.length=400",
        "-L2",
        "-S19.4",
        "--tls.guess",
        "--no-turnarounds",
    )
    run(BIN / "netgenerate", "--grid", *town, "-o", "town.xml")
    trips = f"-e{60 * minutes}", "-p2", f"-s{seed}", "--min-distance=1000", '-t type="mixed"'
    tool = Path(sumo.SUMO_HOME, "tools/randomTrips.py")
    run(sys.executable, tool, "-ntown.xml", "-otrips.xml", "--no-validate", *trips)
    inputs = "-n", "town.xml", "-a", "types.xml", "-r", "trips.xml", "--ignore-route-errors"
    run(BIN / "sumo", *inputs, "--seed", seed, "--fcd-output", name)
    return folder / name


def tracks_in(fcd):
    pieces = []
    for batch in StoredFeed([str(fcd)], Reading(), print):
        if len(batch.stream):
            names = np.array([stream.name for stream in batch.streams])[batch.stream]
            types = np.array(batch.columns["type"].names)[batch.columns["type"].codes]
            pieces.append([names, types, batch.time, *map(batch.columns.get, ("x", "y", "speed"))])
    return _split(*map(np.concatenate, zip(*pieces, strict=True)))


def ngsim_tracks(path):
    """The followers, and the leaders that follow nobody, whose lane is their follower's."""
    table = {
        name: np.array(column) for name, column in parquet.read_table(path).to_pydict().items()
    }
    columns = [
        np.concatenate([table[follower], table[theirs]])
        for follower, theirs in [
            ("vehicle_id", "preceding"),
            ("v_class", "preceding_class"),
            ("frame_id", "frame_id"),
            ("local_x", "local_x"),
            ("local_y", "preceding_local_y"),
            ("v_vel", "preceding_vel"),
        ]
    ]
    is_follower = np.arange(len(columns[0])) < len(table["time"])
    keep = is_follower | ~np.isin(columns[0], table["vehicle_id"])
    names, classes, frames, *rest = (column[keep] for column in columns)
    types = np.where(classes.astype(str) == "3", "truck", "car")
    return _split(names.astype(str), types, frames / 10, *rest)


def _split(names, types, time, *rest):
    order = np.lexsort([time, names])
    order = order[
        np.append(True, (np.diff(time[order]) != 0) | (names[order][1:] != names[order][:-1]))
    ]
    cuts = np.flatnonzero(names[order][1:] != names[order][:-1]) + 1
    return [
        Track(str(names[rows[0]]), str(types[rows[0]]), time[rows], *(c[rows] for c in rest))
        for rows in np.split(order, cuts)
    ]


def write(tracks, path):
    sizes = [len(track.time) for track in tracks]
    columns = {
        "vehicle": np.repeat([track.name for track in tracks], sizes),
        "type": np.repeat([track.type for track in tracks], sizes),
        **{name: np.concatenate([getattr(t, name) for t in tracks]) for name in Track._fields[2:]},
    }
    csv.write_csv(pa.table(columns).sort_by("time"), path)
    return path


def with_anomalies(tracks, normal, each, seed=0):
    """Give all tracks, and the start of each anomaly by its vehicle's name."""
    random, tracks, starts = np.random.default_rng(seed), list(tracks), {}
    leaders = set()  # that must stay as they are
    top = {
        kind: np.quantile(np.concatenate([t.speed for t in normal if t.type == kind]), 0.999)
        for kind in ("car", "truck")
    }
    for kind in KINDS:
        order = random.permutation(len(tracks)).tolist()
        for index in order * 9 if kind == "speeding truck" else order:
            track = tracks[index]
            if sum(name.startswith(kind) for name in starts) == each:
                break
            is_taken = track.name in starts or track.name in leaders
            if is_taken or (start := _start(track, kind, top, random)) is None:
                continue
            if kind == "speeding truck" and sum(t.type == "truck" for t in tracks) < 3 * each:
                track = track._replace(type="truck")
            elif kind.startswith("speeding") and not kind.endswith(track.type):
                continue
            changed = _changed(track, kind, start, top)._replace(name=f"{kind} {len(starts)}")
            starts[changed.name] = track.time[start]
            if kind == "tailgating":
                tracks.append(changed)
                leaders.add(track.name)
            else:
                tracks[index] = changed
    return tracks, starts


def _steps(track):
    return round(SECONDS / np.median(np.diff(track.time)))


def _start(track, kind, top, random):
    """Pick a moment at which the vehicle is under way, with enough road left."""
    if len(track.time) < 30 or np.diff(track.time).max() > 1.5:
        return None
    steps, way = _steps(track), _way(track)
    is_fast = track.speed > 0.4 * top[track.type]
    ahead = np.convolve(is_fast, np.ones(steps // 2))[steps // 2 - 1 :] == steps // 2
    left = way[-1] - way > (SECONDS / 2 * 1.5 * top["car"] if kind.startswith("speeding") else 50)
    moments = np.flatnonzero(ahead & left)
    moments = moments[moments > steps // 5]
    return int(random.choice(moments)) if len(moments) else None


def _way(track):
    return np.append(0, np.hypot(np.diff(track.x), np.diff(track.y)).cumsum())


def _changed(track, kind, start, top):
    """The track ends with its anomaly."""
    way, end = _way(track), start + _steps(track)
    step = np.median(np.diff(track.time))
    since = step * np.arange(end - start)
    if kind == "leaving the road":
        along = np.array([track.x[start + 1] - track.x[start], track.y[start + 1] - track.y[start]])
        along /= np.hypot(*along)
        veer = along @ np.array([[0.94, -0.34], [0.34, 0.94]])  # 20 degrees to the right
        speed = np.full(len(since), track.speed[start])
        x, y = np.array([[track.x[start]], [track.y[start]]]) + np.outer(veer, speed * since)
    elif kind == "tailgating":  # a second car, two metres behind this one's rear
        behind = way[start:end] - (9.1 if track.type == "truck" else 6.5)
        x, y = (np.interp(behind, way, axis) for axis in (track.x, track.y))
        return Track("", "car", track.time[start:end], x, y, track.speed[start:end])
    else:
        if kind == "sudden stop":
            speed = np.maximum(track.speed[start] - 8 * since, 0)
        else:
            speed = np.minimum(track.speed[start] + 2.5 * since, 1.3 * top[track.type])
        reached = way[start] + np.append(0, ((speed[1:] + speed[:-1]) / 2 * step).cumsum())
        speed, reached = speed[reached <= way[-1]], reached[reached <= way[-1]]
        x, y = (np.interp(reached, way, axis) for axis in (track.x, track.y))
    tails = track.time[start] + since[: len(x)], x, y, speed
    return Track(
        *track[:2], *(np.append(a[:start], b) for a, b in zip(track[2:], tails, strict=True))
    )
