"""The peer on all but system calls: the field's own reader, then the fastest isolation forest.

Usage: door_peer.py fit|score FEED FILE FOREST. It imports only what it needs, and derives no
features, which favours it. Fitting includes scoring the training rows, for a threshold.
"""

import pickle
import sys
from pathlib import Path

import numpy as np


def arrow(feed, path):
    from anrad.model_format.command import WithoutPandas

    sys.meta_path.insert(0, WithoutPandas())  # the same saving that anrad makes
    if feed == "parquet":
        from pyarrow.parquet import ParquetFile

        def read_table(path):
            return ParquetFile(path).read()
    elif feed in ("jsonl", "gpsd"):
        from pyarrow.json import read_json as read_table
    else:
        from pyarrow.csv import read_csv as read_table
    columns = read_table(path).columns
    return np.column_stack(
        [column.to_numpy() for column in columns if str(column.type) == "double"]
    )


def sumo(path):
    from xml.parsers.expat import ParserCreate

    rows, parser = [], ParserCreate()
    parser.StartElementHandler = lambda tag, attributes: (
        tag == "vehicle"
        and rows.append(
            (float(attributes["x"]), float(attributes["y"]), float(attributes["speed"]))
        )
    )
    parser.Parse(path.read_bytes())
    return rows


def gtfs(path):
    from google.transit.gtfs_realtime_pb2 import FeedMessage

    places = (
        entity.vehicle.position for entity in FeedMessage.FromString(path.read_bytes()).entity
    )
    return [(place.latitude, place.longitude, place.speed) for place in places]


def nmea(path):
    import pynmea2

    fixes = map(pynmea2.parse, path.read_text().splitlines())
    return [(fix.latitude, fix.longitude, fix.spd_over_grnd) for fix in fixes]


def can_frames(feed, path):
    import can

    readers = {"candump": can.CanutilsLogReader, "can-log": can.BLFReader, "asc": can.ASCReader}
    return [(message.arbitration_id, *message.data) for message in readers[feed](path)]


def pcap(path):
    import dpkt

    with open(path, "rb") as file:
        packets = (dpkt.ethernet.Ethernet(packet).data for _, packet in dpkt.pcap.Reader(file))
        return [
            (packet.len, packet.data.sport, packet.data.dport, packet.data.flags)
            for packet in packets
        ]


def rows_in(feed, path):
    readers = {
        "sumo": lambda: sumo(path),
        "gtfs-rt": lambda: gtfs(path),
        "nmea": lambda: nmea(path),
        "candump": lambda: can_frames(feed, path),
        "can-log": lambda: can_frames(feed, path),
        "asc": lambda: can_frames(feed, path),
        "pcap": lambda: pcap(path),
    }
    return np.ascontiguousarray(readers.get(feed, lambda: arrow(feed, path))(), np.float64)


def main(verb, feed, path, forest):
    rows = rows_in(feed, Path(path))
    if verb == "fit":
        from sklearn.ensemble import IsolationForest

        fitted = IsolationForest(contamination=0.01, random_state=0).fit(rows)
        Path(forest).write_bytes(pickle.dumps(fitted))
    else:
        import tl2cgen

        print(tl2cgen.Predictor(forest).predict(tl2cgen.DMatrix(rows)).max())


if __name__ == "__main__":
    main(*sys.argv[1:])
