"""Each record of a capture, a CAN log or a log of positions is used, harmless, or reported."""

import random
from importlib import import_module

import pytest
from google.transit.gtfs_realtime_pb2 import FeedMessage

from anrad.feeds.formats import READERS, recognise
from anrad.feeds.job import Hints, Job
from anrad.feeds.source import Source
from anrad.feeds.troubles import BAD_LINE
from anrad.model_format.model import Reading
from support import fleet, wires

FRAME, REPORT = wires.can_frames(0.1)[0], fleet.drive("bus", "inner", 0, seconds=1)[0]
RMC = fleet.nmea_lines(REPORT).split()[1]
PACKET = wires.tcp("10.0.0.2", "10.0.0.1", (5000, 80), 2)


def lines_under(*header, footer=""):
    return lambda records: "\n".join([*header, *records, footer]).encode()


def capture(records):
    section = wires.Section()
    interfaces = {link: section.interface(link) for link in (1, 105)}
    for link, frame in records:
        section.packet(interfaces[link], 5, frame)
    return section.data


def snapshot(records):
    feed = FeedMessage.FromString(fleet.gtfs_message([REPORT]))
    feed.ClearField("entity")
    for fields in records:
        feed.entity.add(**fields)
    return feed.SerializeToString()


def among_binary(records):
    return b"".join(fleet.ubx(random.Random(0).randbytes(99)) + f"{r}\n".encode() for r in records)


BROKEN_RMC = [
    RMC.replace(",N,", ",S,"),
    RMC[:30],
    fleet.sentence(RMC[1:-3].replace("150127", "300227")).strip(),
]
# How records make a file, how many lines stand before them, and records: good, harmless and bad.
FORMATS = {
    "candump": (
        (lines_under(), 0),
        [wires.candump_text([FRAME]).strip(), wires.screen_line("1800000000.0", *FRAME[1:])],
        ["", "# a note", "\tbus-off"],
        ["(1.0) can0 123#ABC", "(1.0) can0 123 [3] 01 02", "DROPCOUNT: dropped 1 CAN frame"],
    ),
    "asc": (
        (lines_under("base hex  timestamps relative"), 1),
        [wires.asc_line(*FRAME), "1.0 1 ErrorFrame", "1.0 CANFD 1 Rx 1 1 0 1 1 ff 0 0"],
        ["", "// a note", "1.0 CAN 1 Status:chip status error active", "1.0 L1 2a Rx 1 00"],
        ["1.0 1 12", "1.0 1 123 Rx d 2 01", "1.0 1 123 Rx d 1 GG", "1.0 CANXL 1 Rx", "a note"],
    ),
    "savvycan": (
        (lines_under(wires.SAVVYCAN_HEADER), 1),
        [wires.savvycan_line(*FRAME)],
        ["", ",,,,,", wires.SAVVYCAN_HEADER],
        [
            "1,123,false,Rx,0,2,01",
            "1,1.00E+05,false,Rx,0,0",
            "1,FFFFFFFF,true,Rx,0,0",
            "1,123,false,Rx,,1,00,00",
        ],
    ),
    "pcap": (
        (capture, 0),
        [(1, wires.wrapped(name, PACKET)) for name in ("Ethernet", "PPPoE", "MPLS")],
        [
            (1, wires.ethernet(0x0806, bytes(28))),
            (1, wires.ethernet(38, b"BB\3" + bytes(35))),
            (1, wires.ethernet(0x8864, wires.pppoe(0xC021, bytes(8)))),
        ],
        [(105, bytes(60)), (1, b""), (1, wires.ethernet(0x0800, bytes(40)))],
    ),
    "nmea": (
        (lines_under(), 0),
        [RMC, f"NMEA,{RMC},17", "$GPRMC,,V,,,,,,,,,,N"],
        ["", f"# {RMC}", "$GPGSV,1,1,00*79", "$PGRMC,A,218.8,100", "!AIVDM,1,1,,A,0,0*16"],
        [*BROKEN_RMC, RMC[2:], "port closed"],
    ),
    "nmea among binary": ((among_binary, None), [RMC], ["$GPGSV,1,1,00*79"], BROKEN_RMC),
    "gpsd": (
        (lines_under(), 0),
        fleet.gpsd_line(REPORT).splitlines()[:1],
        ["", '{"class":"SKY"}', RMC],
        ['{"class":"TPV","lat":', '{"class":"TP', "port closed"],
    ),
    "sumo": (
        (lines_under('<fcd-export><timestep time="1">', footer="</timestep></fcd-export>"), 1),
        ['<vehicle id="a" x="1" y="2"/>'],
        ['<person id="p" x="1" y="2"/>', "<!-- a note -->"],
        ['<vehicle id="a" x="1"/>', '<vehicle id="a" x="1" y="far"/>', "<drone/>"],
    ),
    "gtfs-rt": (
        (snapshot, 0),
        [{"id": "a", "vehicle": {"position": {"latitude": 52, "longitude": 13}}}],
        [{"id": "a", "alert": {}}, {"id": "a", "is_deleted": True, "vehicle": {}}],
        [{"id": "a"}, {"id": "", "vehicle": {}}],
    ),
}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("name", FORMATS)
def test_records_in_are_those_used_harmless_and_reported(tmp_path, monkeypatch, name, seed):
    (write, header_lines), *kinds = FORMATS[name]
    chance = random.Random(seed)
    drawn = [0, *chance.choices(range(3), [4, 2, 1], k=chance.randrange(50, 200))]
    (tmp_path / "log").write_bytes(write([chance.choice(kinds[kind]) for kind in drawn]))
    monkeypatch.setattr("anrad.feeds.source.BLOCK_BYTES", chance.randrange(500, 5000))
    job = Job(["log"], Reading(), None, Hints(), print)
    with Source(str(tmp_path / "log")) as source:
        reader = import_module(f"anrad.feeds.{READERS[recognise('log', source.head)]}")
        used = sum(len(row_group.rows) for row_group in reader.read([source], job))
    reported = job.troubles.take(BAD_LINE)
    assert (used, reported.count_so_far) == (drawn.count(0), drawn.count(2))
    assert header_lines is None or f" {header_lines + drawn.index(2) + 1}: " in reported.example
