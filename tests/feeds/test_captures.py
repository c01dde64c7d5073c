"""The containers, link layers and headers of captures."""

import struct
from ipaddress import ip_address

import dpkt
import numpy as np
import pytest

from anrad.feeds.job import Hints, Job
from anrad.feeds.packets import pcap
from anrad.feeds.source import Source
from anrad.model_format.errors import InputError
from anrad.model_format.model import Reading
from support import wires
from support.data import read_frames
from support.wires import WRAPPINGS, Section, browsing, ethernet, tcp, wrapped

PACKETS = browsing(6) + browsing(6, 1, client="2001:db8::2", server="2001:db8::1")
SYN = tcp("10.0.0.2", "10.0.0.1", (5000, 80), 2)


def headers_in(data, piece=1 << 20):
    """Give a tuple for each packet that is used, and the messages. The bytes come as if live."""
    pieces = (data[at : at + piece] for at in range(0, len(data), piece))
    job = Job([], Reading(), None, Hints(), print)
    groups = list(pcap.read([Source("capture", lambda _: next(pieces, b""))], job))
    rows = [
        row
        for group in groups
        for row in zip(*(column.to_pylist() for column in group.columns.values()), strict=True)
    ]
    return rows, [job.troubles.take(cause).message for cause in job.troubles.causes()]


def by_dpkt(time, packet):
    is_ipv6 = isinstance(packet, dpkt.ip6.IP6)
    ends = (str(ip_address(address)) for address in (packet.src, packet.dst))
    inner, hops = packet.data, packet.hlim if is_ipv6 else packet.ttl
    near = pytest.approx(time, abs=1e-6, rel=0)
    return near, *ends, 6, inner.sport, inner.dport, inner.flags, len(packet), hops, 0


def section_of(link, *frames):
    section = Section()
    section.interface(link)
    for frame in frames:
        section.packet(0, 5, frame)
    return section


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_ip_is_found_in_each_wrapping(wrapping):
    frames = (wrapped(wrapping, packet) for _, packet in PACKETS)
    found = headers_in(section_of(WRAPPINGS[wrapping][0], *frames).data)
    assert found == ([by_dpkt(5, packet) for _, packet in PACKETS], [])


@pytest.mark.parametrize("piece", [37, 1 << 20])
def test_each_interface_and_section_has_its_own_link_clock_and_byte_order(piece):
    first = section_of(101)
    first.block(5, "3I", 0, 0, 0)  # statistics
    data = first.data + wires.in_every_wrapping(PACKETS[:25], ">")
    data += wires.in_every_wrapping(PACKETS[25:])
    assert headers_in(data, piece) == ([by_dpkt(*pair) for pair in PACKETS], [])


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(
    ("magic", "ticks", "more"), [(0xA1B2C3D4, 1e6, 0), (0xA1B23C4D, 1e9, 0), (0xA1B2CD34, 1e6, 8)]
)
def test_each_form_of_pcap_gives_the_time(tmp_path, order, magic, ticks, more):
    frame = wrapped("Ethernet", SYN)
    data = struct.pack(f"{order}IHH8xII", magic, 2, 4, 65535, 1)
    data += struct.pack(f"{order}4I{more}x", 1_800_000_000, int(ticks / 4), 54, 54) + frame
    (tmp_path / "capture").write_bytes(data)
    assert [frame["time"] for frame in read_frames(tmp_path)] == [1_800_000_000.25]


def test_a_simple_block_takes_the_time_of_the_packet_before_it():
    section = section_of(101)
    section.block(3, "I", 40, rest=bytes(SYN))
    section.packet(0, 7, bytes(SYN))
    section.block(3, "I", 40, rest=bytes(SYN))
    rows, (said,) = headers_in(section.data, 50)
    assert rows == [by_dpkt(7, SYN)] * 2
    assert "1, such as capture: packet 1: a simple packet block has no time" in said


@pytest.mark.parametrize(
    ("link", "frame", "why"),
    [
        (127, bytes(80), "link type 127 is not supported"),
        (1, ethernet(0x88E5, bytes(60)), "EtherType 0x88E5 is not known"),
        (9, b"\0\xfd" + bytes(60), "PPP protocol 0x00FD is not supported"),
        (101, bytes(60), "it holds no IP header"),
        (101, bytes(SYN)[:30], "its headers are broken or cut short"),
        (1, bytes(9), "its headers are broken or cut short"),
        (1, ethernet(0x8100, b"\0\1\x81\0" * 40), "it has more than 16 layers"),
    ],
)
def test_a_packet_that_is_not_read_is_told_with_its_cause(link, frame, why):
    section = section_of(101, bytes(SYN))
    section.packet(section.interface(link), 6, frame)
    rows, (said,) = headers_in(section.data)
    assert len(rows) == 1
    assert f"packet 2: {why}" in said


def test_options_extensions_fragments_and_a_short_snap_length():
    segment, six = bytes(SYN.data), bytes(tcp("::2", "::1", (5000, 80), 2))

    def ipv4(fragment, body, options=b""):
        front = 0x45 + len(options) // 4, 20 + len(options + body), fragment, 64, 6
        return struct.pack(">BxH2xHBB10x", *front) + options + body

    def ipv6(first, extensions):
        return (
            six[:4]
            + struct.pack(">HB", len(extensions) + 20, first)
            + six[7:40]
            + extensions
            + segment
        )

    hop_by_hop, authentication = b"\x33\1" + bytes(14), b"\x2c\1" + bytes(10)
    frames = {
        ipv4(0, segment, b"\1" * 8): (5000, 80, 2, 48, 64, 0),
        ipv4(0, segment + bytes(900))[:34]: (5000, 80, 2, 940, 64, 0),
        ipv4(0x2000, segment): (5000, 80, 2, 40, 64, 1),
        ipv4(0x2000, segment[:8]) + b"\xff" * 18: (0, 0, 0, 28, 64, 1),
        ipv4(3, segment): (0, 0, 0, 40, 64, 1),
        ipv6(0, hop_by_hop + authentication + b"\6\0\0\1" + bytes(4)): (5000, 80, 2, 96, 64, 1),
        ipv6(44, b"\6\0\0\x08" + bytes(4)): (0, 0, 0, 68, 64, 1),
    }
    rows, said = headers_in(section_of(101, *frames).data)
    assert ([row[3:] for row in rows], said) == ([(6, *row) for row in frames.values()], [])


def test_a_damaged_pcapng_is_refused_and_a_cut_one_is_read_to_the_cut():
    data = section_of(101, *[bytes(SYN)] * 3).data
    rows, (said,) = headers_in(data[:-5])
    assert len(rows) == 2
    assert "packet 3: it is the last, and is cut short" in said
    with pytest.raises(InputError, match="damaged after packet 2"):
        headers_in(data[:-1] + b"\1")


def test_the_size_of_a_capture_in_blocks_changes_no_frame(tmp_path, monkeypatch):
    (tmp_path / "a").write_bytes(wires.in_every_wrapping(browsing(40)))
    whole = read_frames(tmp_path)
    monkeypatch.setattr("anrad.feeds.source.BLOCK_BYTES", 100)
    assert read_frames(tmp_path) == whole
    assert np.sum([[f["packets to server"], f["packets to client"]] for f in whole]) == 200
