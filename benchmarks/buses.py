"""Real bus positions from Austin, with synthetic wrong trips. Usage: buses.py DATA"""

import csv
import math
import random
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from common import replayed, run

NOVEMBER, MARCH = ("2016-11-25", "2016-11-26"), "2017-03-21"
TRIPS, FEWEST_REPORTS = 200, 8
METRES_A_DEGREE = 111_195


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def reversed_places(trip, _chance):
    places = [{name: row[name] for name in ("latitude", "longitude")} for row in trip]
    return [row | place for row, place in zip(trip, reversed(places), strict=True)]


def shifted(metres, share):
    def change(trip, chance):
        angle, start = chance.uniform(0, math.tau), round(len(trip) * (1 - share))
        north, east = (metres * part(angle) / METRES_A_DEGREE for part in (math.cos, math.sin))
        moved = [
            row
            | {"latitude": float(row["latitude"]) + north}
            | {"longitude": float(row["longitude"]) + east / math.cos(math.radians(30.3))}
            for row in trip[start:]
        ]
        return trip[:start] + moved

    return change


CHANGES = {
    "driven the wrong way": reversed_places,
    "1 km off the route": shifted(1000, 1),
    "1 km off for its last two thirds": shifted(1000, 2 / 3),
    "500 m off the route": shifted(500, 1),
}


def changed_trips(training, test, scratch):
    """Yield each kind of change, with a file of trips that have it."""
    known = {row["trip_headsign"] for row in rows_of(training)} - {""}
    rows, trips = rows_of(test), defaultdict(list)
    for row in rows:
        if row["trip_headsign"] in known:
            trips[row["trip_id"], row["vehicle_id"]].append(row)
    long = [trip for trip in trips.values() if len(trip) >= FEWEST_REPORTS]
    for title, change in CHANGES.items():
        chance = random.Random(0)
        with open(scratch / "changed.csv", "w", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            for number, trip in enumerate(chance.sample(long, TRIPS)):
                writer.writerows(row | {"vehicle_id": number} for row in change(trip, chance))
        yield title, scratch / "changed.csv"


def main(folder, scratch):
    model = scratch / "model"
    for training, test in NOVEMBER, NOVEMBER[::-1]:
        run("anrad-compile", folder / f"{training}.csv", "-o", model)
        for day in MARCH, test:
            rows = rows_of(folder / f"{day}.csv")
            alerts, notices = replayed(model, folder / f"{day}.csv")
            buses = len({row["vehicle_id"] for row in rows})
            print(f"{training} -> {day}: {len(alerts)} alerts for {buses} buses")
            for record in [*notices, *alerts[:8]]:
                print(f"    {record['message'][:200]}")
        days = (folder / f"{day}.csv" for day in (training, test))
        for title, changed in changed_trips(*days, scratch):
            caught = {alert["device"]["id"] for alert in replayed(model, changed)[0]}
            print(f"  {title}: {len(caught) / TRIPS:.1%} of {TRIPS} trips alert")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1], "capmetro"), Path(temporary))
