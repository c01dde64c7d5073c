"""What is fuzzed. A target takes any bytes, and may raise nothing but AnradError.

Checksums and compression are put around the bytes, so that a change reaches what lies behind them.
"""

import argparse
import io
import json
import struct
import warnings
import zipfile
import zlib
from contextlib import redirect_stderr, suppress
from datetime import datetime
from functools import cached_property
from itertools import chain, starmap

import dpkt
import openpyxl
import pyarrow as pa
from can import BLFWriter, Message

from anrad.agent.config import read_config
from anrad.agent.delivery.records import alert_record
from anrad.compiler.settings import DEFAULT
from anrad.compiler.training import train
from anrad.compiler.updating import earlier_of, update
from anrad.feeds.job import Hints, Job
from anrad.feeds.recordings.format import PREAMBLE, Chunk, Opening
from anrad.feeds.recordings.frames import part_of
from anrad.feeds.recordings.row_groups import recorded
from anrad.feeds.row_group import RowGroup
from anrad.feeds.source import Source
from anrad.feeds.stored import StoredFeed
from anrad.feeds.vehicles import gpsd, gtfs, sumo
from anrad.model_format import section
from anrad.model_format.effects import Effect
from anrad.model_format.errors import AnradError
from anrad.model_format.model import ModelFile, Reading
from anrad.model_format.storage import unpack_model
from anrad.model_format.validation import validate
from anrad.runtime_c.scorer import Scorer
from anrad.workbench import inspection
from anrad.workbench.feedback.deployment import Deployment
from anrad.workbench.report import command as report
from support import fleet, wires
from support.calls import process_batch, write_recording
from support.commands import ROOT
from support.data import INTRUSION, machine_rows, service_calls, write_csv
from support.effects import doing

NAMES = "model", "recording", "strace", "calls", "table", "json", "positions", "can", "packets"
NAMES += ("settings", "workbook", "splitters")

SHEET = "xl/worksheets/sheet1.xml"
CALLS = [*service_calls(6), *INTRUSION]
STRACE = b"""\
7 12:00:00.000001 execve("/bin/web", ["web"], 0x7ffc /* 3 vars */) = 0
7 12:00:00.000002 clone(child_stack=NULL, flags=CLONE_VM|CLONE_THREAD <unfinished ...>
8 12:00:00.000003 read(3</etc/a>, "x\\n", 1) = 1 <0.000010>
7 12:00:00.000004 <... clone resumed>) = 8
[pid     8] 1800000000.5 vfork() = 9
9 execve("./sh", ["sh"], 0x1) = -1 ENOENT (No such file or directory)
9 openat(AT_FDCWD</srv>, "../a\\303", O_WRONLY|O_CREAT|O_EXCL, 0755) = 4</a>
9 openat2(4, "b", {flags=O_RDONLY|O_DIRECTORY, mode=0, resolve=0}, 24) = -1 EACCES (Denied)
9 renameat2(4, "b", AT_FDCWD, "/c", 0) = 0
9 bind(5, {sa_family=AF_INET6, sin6_port=htons(80), inet_pton(AF_INET6, "::1", &a)}, 28) = 0
9 connect(5<UNIX:[1->2]>, {sa_family=AF_UNIX, sun_path=@"a"}, 4) = 0
9 execve("/bin/sh", ["sh", "-c", "a -p b --token=c x://d:e@f"...], 0x1) = 0
9 setresuid(-1, 0, -1) = 0
9 --- SIGCHLD {si_signo=SIGCHLD} ---
9 +++ superseded by execve in pid 8 +++
8 +++ exited with 0 +++
"""
SPREADSHEET = (
    "Pump 4\r\n\r\ntime;gear;speed;heat;noise\r\n"
    '02.01.2027 10:00;low;1,5;"3,25";n/a\r\n13.01.2027 10:01;"m""id";21,5;44;0,1\r\n'
).encode("utf-8-sig")
EXPORTS = (
    b'"Host:","a"\n"cpu",,"disk",\nused,gear,used,speed\n1.5 GiB,4G,$3,7%\n900 MiB,5G,$4,1.2K%\n',
    b"#datatype,a,b\n,table,_time,heat\n,0,Sat Mar 20 15:22:05 CET 2021,1\n,0,20210320T1422,2\n",
    b"# Date;Time;heat\n;;K\n20210320;1:02 Asia/Tokyo;1\na;-1;b;LINUX-RESTART\n20210321;1:03;2\n",
    b"timestamp,gear,speed,heat,noise\n44275.59861,low,1 K,2,3\n44275.5993,LOW,900,2,3\n",
    b"time,tag,value\n" + b"20210320142205,a,1\n20210320142205,b,2\n20210320142105,a,3\n" * 9,
)
DOCUMENTS = (
    b'{"rows": [{"gear": "low", "speed": 1, "heat": 2.5, "noise": null}, {"speed": "2 ms"}]}',
    b'{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"__name__":"heat"},'
    b'"values":[[1800000000,"1"],[1800000060,"NaN"]]},{"metric":{"a":"b"},"value":[1,"+Inf"]}]}}',
)
GPSD = b"""{"class":"VERSION"}
{"class":"TPV","device":"a","mode":3,"time":"2027-01-02T10:00:00.0Z","lat":52,"lon":13,"speed":3}
"""
SKY = b'1.5: {"class":"SKY","satellites":[{"PRN":1,"a":"]\\""}],"device":"\\u00e9","lat":null}\n'
FLOATING_CARS = b"""<?xml version="1.0" encoding="latin-1"?><!DOCTYPE a><fcd-export><!-- a -->
<timestep time="0:01:02"><vehicle id='&lt;\xe9' x = "1" y="2"><param/></vehicle>a</timestep>
</fcd-export>"""


def quiet(_message):
    pass


class Targets:
    def __init__(self, folder):
        self._folder, self._file, self._models = folder, folder / "input", {}

    def run(self, name, data):
        """Say whether the bytes were accepted."""
        with warnings.catch_warnings(action="error"), suppress(AnradError):
            readers = {
                "model": self._model,
                "recording": self._recording,
                "settings": self._settings,
                "splitters": self._splitters,
            }
            if name in readers:
                readers[name](data)
            else:
                self._file.write_bytes(self._workbook(data) if name == "workbook" else data)
                self._read(self._kinds(name), zlib.crc32(data))
            return True
        return False

    def seeds(self, name):
        reports, frames = fleet.traffic(2, seconds=4), wires.can_frames(0.1)
        rows = machine_rows(12)
        if name == "model":
            return [
                bytes([index + 8 * has_training]) + section
                for index, kind in enumerate(self._inputs)
                for has_training, section in enumerate(self._sections(kind))
            ]
        if name == "recording":
            return [bytes([index]) + section.pack(chunk) for index, chunk in self._chunks()]
        if name == "splitters":
            return [GPSD, SKY, FLOATING_CARS, fleet.gtfs_message(reports)]
        if name == "settings":
            alert = next(self._alerts("calls", self._inputs["calls"][1]))
            alert["event"]["sequence"] = 1
            samples = [
                path.read_bytes().replace(b"# ", b"") for path in ROOT.glob("systemd/*.toml")
            ]
            return [
                *samples,
                json.dumps(alert).encode() + b"\n",
                b'model = "m"\n[aliases]\na = "b"',
            ]
        writers = dpkt.pcap.Writer, dpkt.pcapng.Writer
        packets = wires.browsing(1) + wires.browsing(1, client="::2", server="::1")
        return {
            "strace": lambda: [STRACE],
            "calls": lambda: [" ".join(CALLS).encode(), b"1 read\n2 close\n1 write\n"],
            "table": lambda: [SPREADSHEET, *EXPORTS, write_csv(self._file, rows).read_bytes()],
            "workbook": lambda: [self._sheet()],
            "json": lambda: [
                GPSD,
                *DOCUMENTS,
                "".join(map(fleet.json_line, reports)).encode(),
                b'{"gear": "low", "speed": 1, "heat": 2.5, "noise": null}\n' * 3,
            ],
            "positions": lambda: [
                fleet.write_reports(self._file, reports).read_bytes(),
                "".join(map(fleet.nmea_lines, reports)).encode(),
                b"".join(fleet.ubx(b"\0$") + fleet.nmea_lines(one).encode() for one in reports),
                "".join(f"NMEA,{fleet.nmea_lines(one).split()[0]},1\n" for one in reports).encode(),
                GPSD + fleet.nmea_lines(reports[0]).encode(),
                fleet.gtfs_message(reports),
                fleet.sumo_text(reports).encode(),
            ],
            "can": lambda: [
                wires.candump_text(frames).encode() + b"(1.0) c 123##1AB\n(2.0) c 1#R\n",
                wires.SCREEN_SAMPLE.encode(),
                "\n".join(wires.screen_line("000.010000", *one[1:]) for one in frames).encode(),
                wires.ASC_SAMPLE.encode(),
                self._blf(frames),
                wires.ASC_SAMPLE.replace("hex", "dec").replace("absolute", "relative").encode(),
                "\n".join([wires.SAVVYCAN_HEADER, *starmap(wires.savvycan_line, frames)]).encode(),
            ],
            "packets": lambda: [
                *(
                    wires.write_capture(self._file, packets, *form).read_bytes()
                    for form in zip(writers * 2, (1, 1, 101, 276), strict=True)
                ),
                wires.in_every_wrapping(wires.scan(1000)[:18]),
                wires.in_every_wrapping(packets[:2], ">") + wires.in_every_wrapping(packets[5:7]),
            ],
        }[name]()

    @staticmethod
    def _kinds(name):
        return {"strace": ["calls"], "workbook": ["table"], "json": ["table", "positions"]}.get(
            name, [name]
        )

    @cached_property
    def _workbook_parts(self):
        book, file = openpyxl.Workbook(), io.BytesIO()
        book.active.append(["time", "gear", "speed", "heat", "noise"])
        for minute in range(3):
            book.active.append([datetime(2027, 1, 2, 10, minute), "low", 1.5, minute, 0.5])
        book.save(file)
        with zipfile.ZipFile(file) as archive:
            return {name: archive.read(name) for name in archive.namelist()}

    def _sheet(self):
        return self._workbook_parts[SHEET]

    def _workbook(self, sheet):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
            for name, part in (self._workbook_parts | {SHEET: sheet}).items():
                archive.writestr(zipfile.ZipInfo(name), part)
        return file.getvalue()

    def _read(self, kinds, turn):
        """Mostly score the file. Sometimes settle its columns, or learn from it."""
        if turn % 4:
            list(self._alerts(kinds[turn // 4 % len(kinds)], self._file))
        elif turn % 64:
            list(StoredFeed([str(self._file)], Reading(), quiet))
        else:
            validate(self._learned(self._file).model)

    def _alerts(self, kind, path, model=None):
        model = model or self._stored(kind).model
        scorer = Scorer(model)
        for batch in StoredFeed.for_model([str(path)], model, None, quiet):
            yield from (alert_record(alert, "") for alert in scorer.score(batch).alerts)

    def _model(self, data):
        kinds = list(self._inputs)
        kind = kinds[data[0] % 8 % len(kinds)] if data else "calls"
        path = self._inputs[kind][1]
        if data and data[0] & 8:
            stored = self._stored(kind)._replace(training=zlib.compress(data[1:], 0))
            earlier = earlier_of(stored, "model")
            if zlib.crc32(data) % 4 == 0:
                validate(
                    update(
                        earlier, StoredFeed.for_model([str(path)], stored.model, None, quiet)
                    ).model
                )
            return
        model = unpack_model(data[1:])
        validate(model)
        inspection.describe(ModelFile(model), 0)
        list(self._alerts(kind, path, model))

    def _recording(self, data):
        packed = zlib.compress(data[1:], 0)
        header = struct.pack("<III", len(packed), len(packed) ^ 0xFFFFFFFF, zlib.crc32(packed))
        self._file.write_bytes(PREAMBLE + header + packed)
        kinds = list(self._inputs)
        self._read([kinds[data[0] % len(kinds)] if data else "calls"], zlib.crc32(data))

    @staticmethod
    def _splitters(data):
        """With no framer behind them, the C parts get many more inputs."""
        for reader in gpsd, gtfs, sumo:
            pieces = iter([data[: len(data) // 2], data[len(data) // 2 :]])
            source = Source("log", lambda _, pieces=pieces: next(pieces, b""))
            with suppress(AnradError):
                for row_group in reader.read([source], Job([], Reading(), None, Hints(), quiet)):
                    pa.table(dict(row_group.columns)).validate(full=True)

    def _settings(self, data):
        self._file.write_bytes(data)
        if not data.startswith(b"{"):
            read_config(str(self._file))
            return
        assert (
            Deployment(argparse.Namespace(agent=str(self._file), model=None)).incidents is not None
        )
        page = str(self._folder / "page.html")
        with redirect_stderr(io.StringIO()):
            report.run(argparse.Namespace(paths=[str(self._file)], output=page, format=None))

    @cached_property
    def _inputs(self):
        """For each kind of model, a file to learn from and one that alerts."""
        rows = machine_rows(60, 1)
        rows["heat"][20:] += 500

        def text(name, content):
            (self._folder / name).write_text(content)
            return self._folder / name

        def both(write, name, normal, odd):
            return write(self._folder / name, normal), write(self._folder / f"odd-{name}", odd)

        def can(path, frames):
            return text(path.name, wires.candump_text(frames))

        deeds = "read /srv/a/1.html", "write /tmp/tmpAb3xyz", "connect 10.0.0.1:80", "run /bin/a"
        web = [doing(*deeds, started_by="/bin/init")]
        odd = process_batch([*CALLS, *["odd"] * 400])._replace(
            effects=[Effect(3, "rename", "/srv/a/b.php", "/tmp/c"), Effect(4, "send", "[::1]:53")]
        )
        flood = [(1000 + n / 1000, 1, b"\0") for n in range(30)]
        return {
            "calls": both(write_recording, "calls", web, [odd]),
            "table": both(write_csv, "table", machine_rows(200), rows),
            "positions": both(
                fleet.write_reports,
                "positions",
                fleet.traffic(4, seconds=12),
                fleet.drive(1, "inner", 0, 20, speed=60),
            ),
            "can": both(can, "can", wires.can_frames(0.3), flood),
            "packets": both(wires.write_capture, "packets", wires.browsing(9), wires.scan(0)[:30]),
        }

    def _blf(self, frames):
        """It is not compressed, so that changes reach its objects."""
        with BLFWriter(path := self._folder / "seed.blf", compression_level=0) as writer:
            for time, can_id, data in frames:
                writer(Message(time, can_id, data=data))
        return path.read_bytes()

    def _stored(self, kind):
        if kind not in self._models:
            self._models[kind] = self._learned(self._inputs[kind][0])
        return self._models[kind]

    def _learned(self, path):
        feed = StoredFeed([str(path)], Reading(), quiet)
        batches, job = iter(feed), feed.job
        batches = chain([next(batches)], batches)
        blanks = job.envelopes and {"envelope": job.envelopes}
        return train(batches, job.features, job.reading, DEFAULT, 1.0, blanks=blanks)

    def _sections(self, kind):
        return section.pack(self._stored(kind).model), zlib.decompress(self._stored(kind).training)

    def _chunks(self):
        for index, (kind, (_, path)) in enumerate(self._inputs.items()):
            feed = StoredFeed.for_model([str(path)], self._stored(kind).model, None, quiet)
            batch = next(iter(feed))
            opened = tuple(Opening(slot, stream.name) for slot, stream in enumerate(batch.streams))
            yield index, Chunk(True, (part_of(batch)._replace(opened=opened),))
        columns = {name: pa.array(row) for name, row in machine_rows(5).items()}
        yield 1, Chunk(True, (), (recorded(RowGroup("table", "", "rows", None, columns)),))
