"""A generated fleet on two ring roads, and its reports in each format."""

import json
import math
from datetime import UTC, datetime
from functools import reduce
from operator import xor

import numpy as np
from google.transit.gtfs_realtime_pb2 import FeedMessage

from support.data import write_csv

NOON = 1_800_000_000
CENTRE = 52.0, 13.0
METRES_A_DEGREE = 111_195
RADII = {"inner": 600, "outer": 900}


def drive(vehicle, route, start, seconds=200, speed=12.0, offset=0.0, step=1):
    """Reports of one vehicle that circles clockwise, or the other way with a negative speed."""
    random = np.random.default_rng(list(str(vehicle).encode()))
    # Each keeps to one of eight places that go round with the traffic, so that none collide.
    place = vehicle // 2 % 8 if isinstance(vehicle, int) else 0.5
    angle, reports = place * math.tau / 8 + 12 * start / RADII[route], []
    for second in range(0, seconds, step):
        now = speed + math.copysign(1, speed) * math.sin(second / 2)
        angle += step * now / RADII[route]
        radius = RADII[route] + offset + random.normal(0, 0.2)
        north, east = (radius * part(angle) / METRES_A_DEGREE for part in (math.cos, math.sin))
        reports.append(
            {
                "vehicle_id": str(vehicle),
                "timestamp": NOON + start + second,
                "latitude": round(CENTRE[0] + north, 7),
                "longitude": round(CENTRE[1] + east / math.cos(math.radians(CENTRE[0])), 7),
                "speed": round(abs(now), 2),
                "route_id": route,
            }
        )
    return reports


def traffic(vehicles, first=0, **options):
    drives = (
        drive(n, ["inner", "outer"][n % 2], 30 * n, **options)
        for n in range(first, first + vehicles)
    )
    return by_time([report for drive in drives for report in drive])


def by_time(reports):
    return sorted(reports, key=lambda report: report["timestamp"])


def write_reports(path, reports):
    return write_csv(path, {name: [report[name] for report in reports] for name in reports[0]})


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def json_line(report):
    position = {"lat": report["latitude"], "lon": report["longitude"], "speed": report["speed"]}
    head = {"vehicle": {"id": report["vehicle_id"]}, "time": iso(report["timestamp"])}
    return json.dumps(head | {"position": position, "route": report["route_id"]}) + "\n"


def sentence(body):
    return f"${body}*{reduce(xor, body.encode()):02X}\r\n"


def nmea_lines(report):
    moment = datetime.fromtimestamp(report["timestamp"], UTC)
    north, east = (
        f"{int(report[name]):0{digits}}{report[name] % 1 * 60:09.6f}"
        for name, digits in (("latitude", 2), ("longitude", 3))
    )
    place, knots = f"{north},N,{east},E", report["speed"] * 3600 / 1852
    gga = sentence(f"GPGGA,{moment:%H%M%S}.00,{place},1,08,0.9,40.0,M,40.0,M,,")
    return gga + sentence(f"GPRMC,{moment:%H%M%S}.00,A,{place},{knots:.3f},,{moment:%d%m%y},,,A,V")


def gtfs_message(reports):
    feed = FeedMessage()
    feed.header.gtfs_realtime_version, feed.header.timestamp = "2.0", reports[0]["timestamp"]
    for report in reports:
        position = feed.entity.add(id=f"e{len(feed.entity)}").vehicle
        position.vehicle.id, position.trip.route_id = report["vehicle_id"], report["route_id"]
        position.timestamp, position.position.speed = report["timestamp"], report["speed"]
        position.position.latitude, position.position.longitude = (
            report["latitude"],
            report["longitude"],
        )
    return feed.SerializeToString()


def sumo_text(reports):
    steps = "".join(
        f'<timestep time="{report["timestamp"]}"><vehicle id="{report["vehicle_id"]}" type="bus" '
        f'x="{report["longitude"]}" y="{report["latitude"]}" speed="{report["speed"]}"/>'
        "</timestep>\n"
        for report in reports
    )
    options = '<!-- <configuration><fcd-output.geo value="true"/></configuration> -->'
    return f'<?xml version="1.0"?>\n{options}\n<fcd-export>\n{steps}</fcd-export>\n'


def ubx(payload):
    """A u-blox message. Its checksum is left at two bytes that start a line and a sentence."""
    return b"\xb5b\x01\x07" + len(payload).to_bytes(2, "little") + payload + b"\n$"


def gpsd_line(report):
    place = {"lat": report["latitude"], "lon": report["longitude"], "speed": report["speed"]}
    fix = {"class": "TPV", "device": "bus", "mode": 3, "time": iso(report["timestamp"])}
    return json.dumps(fix | place) + '\n{"class":"SKY"}\n'
