"""Reports of vehicles' positions, as frames. See docs/vehicles.md."""

import zlib
from collections.abc import Iterator

import numpy as np

from anrad.feeds.job import Job
from anrad.feeds.row_group import RowGroup
from anrad.feeds.subject import SubjectFramer
from anrad.feeds.tables.times import Calendar
from anrad.feeds.troubles import NO_POSITION, Cause
from anrad.feeds.vehicles import neighbours
from anrad.feeds.vehicles.features import (
    BLANK_ENVELOPES,
    compass_names,
    names_around,
    network_features,
)
from anrad.feeds.vehicles.fleet import (
    SPEED_UNITS,
    FleetChanges,
    has_position,
    is_offbeat,
    on_map,
    survey,
)
from anrad.feeds.vehicles.reports import Reports, read_reports
from anrad.feeds.vehicles.tracks import Motion, Tracks
from anrad.model_format.arrays import F64, I32, I64
from anrad.model_format.errors import InputError
from anrad.model_format.frames import TIME_OF_DAY, Batch, Column, Labels, Unscored, make_batch
from anrad.model_format.model import MAX_VALUES, TABLE, Fleet

# A stored file may be sorted by vehicle or by trip, so neighbours are sought among so many rows.
_STORED_ROWS = 1 << 20
_ORDERED_ROWS = 1 << 16
_CAR_METRES, _SAFE_SECONDS = 5.0, 1.0  # any longer gap is as good, however rare in training
_NEARLY_ON_TIME = 0.75  # of the usual interval


class VehicleFramer(SubjectFramer):
    def __init__(self, job: Job, file: str) -> None:
        super().__init__(job, file)
        self._calendar = Calendar(job)
        self._waiting: list[Reports] = []
        self._waiting_rows, self._rows_to_judge_by = 0, _ORDERED_ROWS
        self._is_table = False
        self._types: dict[str, int] = {}
        self._fleet: Fleet | None = None
        self._changes: FleetChanges | None = None
        self._reached = -np.inf

    def add(self, row_group: RowGroup) -> Iterator[Batch]:
        self._waiting.append(read_reports(row_group, self.job, self._calendar))
        self._waiting_rows += len(row_group.rows)
        self._is_table = row_group.subject == TABLE
        if self.job.most_streams or self._waiting_rows >= _STORED_ROWS or self._is_in_order():
            yield from self.flush()

    def _is_in_order(self) -> bool:
        """Say whether the waiting reports run by the clock, so that no more need be waited for."""
        if self._waiting_rows < self._rows_to_judge_by:
            return False
        self._waiting = [reports := Reports.joined(self._waiting)]
        earlier, later = np.array_split(np.nan_to_num(reports.time), 2)
        # A table that starts with one long track may be sorted by vehicle.
        take_turns = (1 if self._is_table else 0) < len(reports.vehicle.names) <= len(later) // 2
        is_so = take_turns and np.quantile(earlier, 0.9) <= np.quantile(later, 0.1)
        self._rows_to_judge_by *= 1 if is_so else 2
        return bool(is_so)

    def flush(self) -> Iterator[Batch]:
        waiting, self._waiting, self._waiting_rows = self._waiting, [], 0
        if waiting:
            yield self._batch(Reports.joined(waiting))

    def end(self) -> Iterator[Batch]:
        yield from super().end()
        if self._changes:
            self._changes.judge()

    def _begin(self, reports: Reports, in_degrees: bool) -> Fleet:
        job = self.job
        if job.reading.fleet is None:
            column = dict(job.reading.roles).get("speed") if self._is_table else None
            if not (fleet := survey(reports, in_degrees, column)):
                raise InputError(f"{self.file}: no vehicle reports two positions; nothing moves")
            if unit := [
                name for name, unit in SPEED_UNITS.items() if unit == fleet.speed_unit != 1
            ]:
                job.warn(f"column {column!r} is taken to be in {unit[0]}")
            job.reading = job.reading._replace(fleet=fleet)
            job.features, job.envelopes = network_features(in_degrees), BLANK_ENVELOPES
        else:
            fleet = job.reading.fleet
        if job.envelopes and (courses := frozenset(job.envelopes.features[0].vocabulary)):
            self._changes = FleetChanges(fleet.interval, courses, job.troubles)
        self._tracks = Tracks(self.recent, fleet.interval)
        self._neighbours = neighbours.Neighbours(fleet.interval)
        return fleet

    def _batch(self, reports: Reports) -> Batch:
        job = self.job
        in_degrees = "latitude" in dict(job.reading.roles)
        is_surveyed = job.reading.fleet is not None
        fleet = self._fleet = self._fleet or self._begin(reports, in_degrees)
        if not is_surveyed:  # later reports are read in the unit that these have shown
            reports = reports._replace(speed=reports.speed * fleet.speed_unit)
        slots, courses = self.slots(reports.vehicle), reports.course

        def note(cause: Cause, indexes: I64) -> None:
            if len(indexes):
                name, row = job.table.streams[slots[indexes[0]]].name, reports.rows[indexes[0]]
                job.troubles.note(cause, len(indexes), f"vehicle {name} in {self.file}, row {row}")

        is_placed = has_position(reports, in_degrees)
        note(NO_POSITION, np.flatnonzero(~is_placed))
        east, north, scale = on_map(reports, in_degrees, fleet.latitude)
        course = np.array([zlib.crc32(name.encode()) for name in [*courses.names, ""]])[
            courses.codes
        ]
        speed = np.where(reports.speed < 1000, reports.speed, np.nan)
        fixes = np.stack([reports.time, east, north, course, scale, speed, reports.heading])
        motion = self._tracks.follow(slots, fixes, np.flatnonzero(is_placed), note)
        kept, is_left = motion.indexes, np.ones(len(slots), bool)
        is_left[kept] = False
        unscored = Unscored(slots[is_left], reports.rows[is_left])
        if len(unscored.row):
            reports, slots, fixes = reports.take(kept), slots[kept], fixes.take(kept, axis=1)
        self._check_order(reports.time, fleet)
        if self._changes:
            self._changes.add(motion.seconds, reports.course)
        columns = self._columns(reports, slots, fixes, motion)
        # Twice as many reports are not twice the evidence.
        columns["weight"] = np.fmin(motion.seconds / fleet.interval / _NEARLY_ON_TIME, 1)
        names = ("longitude", "latitude") if in_degrees else ("x", "y")
        columns |= zip(names, (reports.east, reports.north), strict=True)
        return make_batch(
            columns,
            slots,
            reports.rows,
            job.table.streams,
            job.table.take_ended(),
            context=reports.route,
            time=reports.time,
            gap=motion.is_start,
        )._replace(unscored=unscored, is_offbeat=is_offbeat(motion.seconds, fleet.interval))

    def _columns(
        self, reports: Reports, slots: I32, fixes: F64, motion: Motion
    ) -> dict[str, Column]:
        time, east, north, _, scale = fixes[:5]
        types = self._numbered(reports.type)
        sightings = slots, time, east, north, scale, motion.speed, motion.heading, types
        near = self._neighbours.find(np.stack(sightings))
        their_types = np.fmax(near.type, -1).astype(np.int32)
        return {
            "course": reports.course,
            "east": east,
            "north": north,
            "speed": motion.speed,
            "acceleration": motion.acceleration,
            "heading": motion.heading,
            "direction": compass_names(motion.heading),
            "type": reports.type,
            "gap ahead": np.minimum(near.gap_ahead, _CAR_METRES + _SAFE_SECONDS * motion.speed),
            "neighbour's distance": near.distance,
            "neighbour's speed": near.speed,
            "neighbour's position": names_around(near.bearing),
            "neighbour's angle": near.turn,
            "neighbour's type": Labels(their_types, list(self._types)),
            TIME_OF_DAY.name: (time - 86400 * np.floor(time / 86400)) / 3600,
        }

    def _numbered(self, types: Labels) -> I32:
        """Number the types for good, since a neighbour may come from an earlier batch."""
        for name in types.names[: MAX_VALUES - len(self._types)]:
            self._types.setdefault(name, len(self._types))
        return np.array([self._types.get(name, -1) for name in [*types.names, ""]], np.int32)[
            types.codes
        ]

    def _check_order(self, time: F64, fleet: Fleet) -> None:
        if self.job.most_streams or not len(time):
            return
        if np.mean(time < self._reached - 10 * fleet.interval) > 0.1:
            self.job.warn(f"{self.file} is long and not sorted by time, so neighbours are missed")
            self._reached = np.nan  # once is enough
        self._reached = np.maximum(self._reached, np.median(time))
