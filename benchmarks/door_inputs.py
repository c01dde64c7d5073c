"""Generated input of any size in every format. No default was tuned on it."""

import json
import struct
from contextlib import closing
from datetime import UTC, datetime
from functools import reduce
from operator import xor

import can
import numpy as np
import pyarrow as pa
from google.transit.gtfs_realtime_pb2 import FeedMessage
from pyarrow import csv, parquet

from anrad.feeds.calls.runs import Run, batch_of_runs
from anrad.feeds.recordings.writer import RecordingWriter
from anrad.model_format.frames import Labels, Process, Sighting, Stream

START = 1_790_000_000
CALLS = "read write openat close fstat mmap futex poll recvfrom sendto lseek brk".split()  # noqa: SIM905


def calls(count, seed):
    """Forty kinds of request, some far commoner than others."""
    requests = np.random.default_rng(0).integers(len(CALLS), size=(40, 8))
    return requests[np.random.default_rng(seed).zipf(1.3, count // 8 + 1) % 40].ravel()[:count]


def measurements(count, seed, width=12):
    """Columns that follow four causes, which wander within bounds."""
    fixed, random = np.random.default_rng(0), np.random.default_rng(seed)
    causes = np.sin(np.cumsum(random.normal(0, 0.1, (count, 4)), axis=0))
    shares = fixed.normal(size=(4, width)) * (fixed.random((4, width)) < 0.5)
    values = (causes @ shares + random.normal(0, 0.1, (count, width))).round(3)
    return pa.table({f"m{index}": values[:, index] for index in range(width)})


def reports(count, seed, vehicles=50):
    """Vehicles on a ring road, one report a second each."""
    random, (second, vehicle) = np.random.default_rng(seed), np.divmod(np.arange(count), vehicles)
    angle = 2 * np.pi * vehicle / vehicles + (12 * second + 3 * np.sin(second / 3 + vehicle)) / 3000
    radius = 3000 + random.normal(0, 0.3, count)
    return pa.table(
        {
            "vehicle_id": vehicle,
            "timestamp": START + second,
            "latitude": (48 + radius * np.cos(angle) / 111_195).round(7),
            "longitude": (11 + radius * np.sin(angle) / 74_404).round(7),
            "speed": (12 + np.cos(second / 3 + vehicle)).round(2),
        }
    )


def rows_of(table):
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def can_frames(count, seed):
    jitter = np.random.default_rng(seed).uniform(0, 2e-4, count).tolist()
    for n in range(count):
        payload = bytes([n // 20 % 16, n // 4000 % 5, n % 20, 0, 0, 0, 7, 1])
        yield START + n / 2000 + jitter[n], 0x100 + 8 * (n % 20), payload


def lines(make):
    def write(path, count, seed):
        with open(path, "w") as file:
            file.writelines(make(count, seed))

    return write


def write_recording(path, count, seed, programs=1):
    codes, names = calls(count, seed).astype(np.int32), [f"/bin/p{n}" for n in range(programs)]
    with closing(RecordingWriter(str(path), 1 << 40)) as writer:
        for pid, start in enumerate(range(0, count, 4000), 1):
            piece, program = Labels(codes[start : start + 4000], CALLS), pid % programs
            run = Run(len(piece.codes), 0, 0, pid, 1, START + pid, False)
            seen = Sighting(0, 0, Process(names[program], "/sbin/init", pid, 1), True)
            writer.add(
                batch_of_runs([run], piece, [names[program]], [seen], [Stream("", str(pid))], [0])
            )


def nmea(count, seed):
    for _, second, *place, speed in rows_of(reports(count, seed, 1)):
        north, east = (
            f"{int(angle):0{2 + i}}{angle % 1 * 60:08.5f}" for i, angle in enumerate(place)
        )
        moment = datetime.fromtimestamp(second, UTC)
        body = f"GPRMC,{moment:%H%M%S},A,{north},N,{east},E,{speed * 1.944:.2f},,{moment:%d%m%y},,"
        yield f"${body}*{reduce(xor, body.encode()):02X}\n"


def gpsd(count, seed):
    for _, second, north, east, speed in rows_of(reports(count, seed, 1)):
        moment = f"{datetime.fromtimestamp(second, UTC):%Y-%m-%dT%H:%M:%S}.000Z"
        fix = {"class": "TPV", "device": "gps0", "mode": 3, "time": moment}
        yield json.dumps(fix | {"lat": north, "lon": east, "speed": speed}) + "\n"


def sumo(count, seed):
    yield '<fcd-export>\n<timestep time="-1">\n'
    for vehicle, second, north, east, speed in rows_of(reports(count, seed)):
        yield f'</timestep>\n<timestep time="{second - START}">\n' * (vehicle == 0)
        place = f'x="{(east - 11) * 74_404:.2f}" y="{(north - 48) * 111_195:.2f}"'
        yield f'<vehicle id="{vehicle}" {place} type="bus" speed="{speed}"/>\n'
    yield "</timestep>\n</fcd-export>\n"


def write_gtfs(path, count, seed):
    feed = FeedMessage()
    feed.header.gtfs_realtime_version = "2.0"
    for vehicle, second, north, east, speed in rows_of(reports(count, seed)):
        vehicle_position = feed.entity.add(id="e").vehicle
        vehicle_position.vehicle.id, vehicle_position.timestamp = str(vehicle), second
        (
            vehicle_position.position.latitude,
            vehicle_position.position.longitude,
            vehicle_position.position.speed,
        ) = north, east, speed
    path.write_bytes(feed.SerializeToString())


def write_blf(path, count, seed):
    with can.BLFWriter(path) as writer:
        for time, number, payload in can_frames(count, seed):
            writer(can.Message(time, number, False, data=payload))


def write_asc(path, count, seed):
    with can.ASCWriter(path) as writer:
        for time, number, payload in can_frames(count, seed):
            writer(can.Message(time, number, False, data=payload))


def write_pcap(path, count, seed):
    random = np.random.default_rng(seed)
    with open(path, "wb") as file:
        file.write(struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 96, 1))
        for n, (host, size) in enumerate(random.integers([2, 40], [40, 1400], (count, 2)).tolist()):
            ends = bytes([10, 0, 0, 1]), bytes([10, 0, 0, host])
            ip = struct.pack(
                ">BBHHHBBH4s4s", 0x45, 0, size, 0, 0, 64, 6, 0, *ends[:: n % 2 * 2 - 1]
            )
            tcp = struct.pack(
                ">HHIIBBHHH", *(443, 40000 + host)[:: n % 2 * 2 - 1], n, 0, 80, 24, 9, 0, 0
            )
            header = struct.pack("<IIII", START + n // 500, n % 500 * 2000, 54, size + 14)
            file.write(header + bytes(12) + b"\x08\x00" + ip + tcp)


# For each feed, its usual number of rows and its writer.
FEEDS = {
    "trace": (
        500_000,
        lines(lambda *given: (f"{CALLS[call]} " for call in calls(*given).tolist())),
    ),
    "pid-call": (500_000, lines(lambda *given: (f"7 {call}\n" for call in calls(*given).tolist()))),
    "strace": (
        100_000,
        lines(
            lambda *given: (f'7 {CALLS[call]}(3, "a", 1) = 0\n' for call in calls(*given).tolist())
        ),
    ),
    "recording": (500_000, write_recording),
    "csv": (50_000, lambda path, *given: csv.write_csv(measurements(*given), path)),
    "jsonl": (
        50_000,
        lines(lambda *given: (json.dumps(row) + "\n" for row in measurements(*given).to_pylist())),
    ),
    "parquet": (50_000, lambda path, *given: parquet.write_table(measurements(*given), path)),
    "vehicles": (50_000, lambda path, *given: csv.write_csv(reports(*given), path)),
    "sumo": (50_000, lines(sumo)),
    "gtfs-rt": (50_000, write_gtfs),
    "nmea": (20_000, lines(nmea)),
    "gpsd": (20_000, lines(gpsd)),
    "candump": (
        50_000,
        lines(
            lambda *given: (
                f"({t:.6f}) can0 {n:03X}#{payload.hex()}\n" for t, n, payload in can_frames(*given)
            )
        ),
    ),
    "can-log": (50_000, write_blf),
    "asc": (50_000, write_asc),
    "pcap": (50_000, write_pcap),
}


def write_ids(path, count, seed):
    ids = pa.array(np.char.add("request-", np.arange(count).astype(str)))
    csv.write_csv(measurements(count, seed, 4).append_column("trace", ids), path)


def write_streams(path, count, seed):
    table = measurements(count, seed, 4).append_column("unit", [np.arange(count) // 10])
    csv.write_csv(table.take(np.arange(count).reshape(-1, 10).T.ravel()), path)


# Awkward shapes: the feed, the rows, the writer, and the compiler's options.
SHAPES = {
    "500 columns": (
        "csv",
        20_000,
        lambda path, *given: csv.write_csv(measurements(*given, 500), path),
    ),
    "a million values": ("csv", 1_000_000, write_ids),
    "100,000 streams": ("csv", 1_000_000, write_streams, "--stream", "unit"),
    "500 programs": ("recording", 6_000_000, lambda *given: write_recording(*given, 500)),
}
