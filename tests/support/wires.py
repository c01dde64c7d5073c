"""Generated CAN traffic and packets."""

import socket
import struct
from itertools import cycle

import dpkt
import numpy as np

PERIODS = {0x100: 0.01, 0x2A0: 0.02, 0x18FEF100: 0.1}


def can_frames(seconds, seed=0):
    """Time, id and payload. Each id sends a counter and a slow signal, with some jitter."""
    random = np.random.default_rng(seed)
    frames = [
        (
            1000 + period * (n + random.uniform(0, 0.1)),
            can_id,
            bytes([n % 16, n // 50 % 8, 0, 7] * 2),
        )
        for can_id, period in PERIODS.items()
        for n in range(round(seconds / period))
    ]
    return sorted((round(time, 6), *rest) for time, *rest in frames)


def candump_text(frames):
    return "".join(
        f"({time:.6f}) can0 {_hex_id(can_id)}#{data.hex().upper()}\n"
        for time, can_id, data in sorted(frames)
    )


def tcp(source, destination, ports, flags, size=0):
    segment = dpkt.tcp.TCP(sport=ports[0], dport=ports[1], flags=flags, data=bytes(size))
    if ":" in source:
        ends = (socket.inet_pton(socket.AF_INET6, address) for address in (source, destination))
        details = {"nxt": 6, "hlim": 64, "plen": len(segment)}
        return dpkt.ip6.IP6(src=next(ends), dst=next(ends), data=segment, **details)
    ends = map(socket.inet_aton, (source, destination))
    return dpkt.ip.IP(src=next(ends), dst=next(ends), p=6, data=segment)


def browsing(visits, seed=0, client="10.0.0.2", server="10.0.0.1"):
    random, packets = np.random.default_rng(seed), []
    for visit in range(visits):
        time, port = 1000 + 0.9 * visit + random.uniform(0, 0.5), 40000 + visit
        steps = [(True, 2, 0), (False, 18, 0), (True, 24, 200), (False, 24, 900), (True, 17, 0)]
        for step, (asks, flags, size) in enumerate(steps):
            ends = (client, server, (port, 80)) if asks else (server, client, (80, port))
            packets.append((time + step / 100, tcp(*ends, flags, size)))
    return packets


def scan(start, client="10.0.0.2", server="10.0.0.1"):
    return [(start + port / 100, tcp(client, server, (50000, port), 2)) for port in range(1, 100)]


def write_capture(path, packets, writer=dpkt.pcap.Writer, link=1):
    def framed(packet):
        kind = 0x86DD if isinstance(packet, dpkt.ip6.IP6) else 0x0800
        fronts = {1: bytes(12) + kind.to_bytes(2), 113: bytes(14) + kind.to_bytes(2), 101: b""}
        return (fronts | {276: kind.to_bytes(2) + bytes(18), 0: bytes(4)})[link] + bytes(packet)

    with open(path, "wb") as file:
        capture = writer(file, linktype=link)
        for time, packet in sorted(packets, key=lambda pair: pair[0]):
            capture.writepkt(framed(packet), time)
    return path


def ethernet(kind, body):
    return bytes(12) + kind.to_bytes(2) + body


def tagged(kind, body):
    return b"\0\x2a" + kind.to_bytes(2) + body


def pppoe(protocol, body):
    return struct.pack(">BBHHH", 0x11, 0, 9, len(body) + 2, protocol) + body


_LABEL, _LAST_LABEL = b"\0\x01\x00\x40", b"\0\x02\x01\x40"
# A link type, and its frame around an IP packet with this EtherType and PPP protocol.
WRAPPINGS = {
    "Ethernet": (1, lambda ip, kind, _: ethernet(kind, ip)),
    "VLAN": (1, lambda ip, kind, _: ethernet(0x8100, tagged(kind, ip))),
    "QinQ": (1, lambda ip, kind, _: ethernet(0x88A8, tagged(0x8100, tagged(kind, ip)))),
    "SNAP": (1, lambda ip, kind, _: ethernet(99, b"\xaa\xaa\3\0\0\0" + kind.to_bytes(2) + ip)),
    "PPPoE": (1, lambda ip, _, ppp: ethernet(0x8864, pppoe(ppp, ip))),
    "PPPoE in VLAN": (1, lambda ip, _, ppp: ethernet(0x8100, tagged(0x8864, pppoe(ppp, ip)))),
    "MPLS": (1, lambda ip, *_: ethernet(0x8847, _LABEL + _LAST_LABEL + ip)),
    "pseudowire": (
        1,
        lambda ip, kind, _: ethernet(0x8847, _LAST_LABEL + bytes(4) + ethernet(kind, ip)),
    ),
    "cooked VLAN": (113, lambda ip, kind, _: bytes(2) + ethernet(0x8100, tagged(kind, ip))),
    "cooked PPPoE": (113, lambda ip, _, ppp: bytes(2) + ethernet(0x8864, pppoe(ppp, ip))),
    "cooked 2 QinQ": (
        276,
        lambda ip, kind, _: b"\x88\xa8" + bytes(18) + tagged(0x8100, tagged(kind, ip)),
    ),
    "PPP": (9, lambda ip, _, ppp: b"\xff\3" + ppp.to_bytes(2) + ip),
    "short PPP": (9, lambda ip, _, ppp: bytes([ppp]) + ip),
    "PPP with a direction": (204, lambda ip, _, ppp: b"\1\xff\3" + ppp.to_bytes(2) + ip),
    "bare PPPoE": (51, lambda ip, _, ppp: pppoe(ppp, ip)),
    "Cisco HDLC": (104, lambda ip, kind, _: b"\x0f\0" + kind.to_bytes(2) + ip),
    "loopback": (108, lambda ip, *_: b"\0\0\0\2" + ip),
    "raw": (101, lambda ip, *_: ip),
}


def wrapped(wrapping, packet):
    numbers = (0x86DD, 0x57) if isinstance(packet, dpkt.ip6.IP6) else (0x0800, 0x21)
    return WRAPPINGS[wrapping][1](bytes(packet), *numbers)


class Section:
    """Builds one section of a pcapng file in `data`."""

    def __init__(self, order="<"):
        self.data, self._order, self._clocks = b"", order, []
        self.block(0x0A0D0D0A, "IHHq", 0x1A2B3C4D, 1, 0, -1)

    def block(self, kind, layout, *fields, rest=b""):
        body = struct.pack(self._order + layout, *fields) + rest + bytes(-len(rest) % 4)
        front = struct.pack(f"{self._order}II", kind, len(body) + 12)
        self.data += front + body + front[4:]

    def interface(self, link, resolution=6, offset=0):
        name, clock = (2, 5, b"wlan0"), (9, 1, resolution, 14, 8, offset)
        self.block(1, "H2xI HH5s3x HHB3x HHq 4x", link, 0, *name, *clock)
        self._clocks.append(
            (2 ** (resolution - 128) if resolution > 127 else 10**resolution, offset)
        )
        return len(self._clocks) - 1

    def packet(self, interface, time, frame, is_obsolete=False):
        per_second, offset = self._clocks[interface]
        fields = *divmod(round((time - offset) * per_second), 1 << 32), len(frame), len(frame)
        if is_obsolete:
            self.block(2, "HH4I", interface, 7, *fields, rest=frame)
        else:
            self.block(6, "5I", interface, *fields, rest=frame)


def in_every_wrapping(packets, order="<"):
    """A section whose interfaces take turns, each with its own link type and clock."""
    section, clocks = Section(order), cycle([(6, 0), (9, 0), (128 + 30, 0), (7, 990), (9, -50)])
    interfaces = {
        name: section.interface(link, *next(clocks)) for name, (link, _) in WRAPPINGS.items()
    }
    for number, ((time, packet), name) in enumerate(zip(packets, cycle(WRAPPINGS))):
        section.packet(interfaces[name], time, wrapped(name, packet), is_obsolete=number % 5 == 0)
    return section.data


def _hex_id(can_id):
    return f"{can_id:0{8 if can_id > 0x7FF else 3}X}"


def screen_line(clock, can_id, data, flags=""):
    return f" ({clock})  can0  {flags}{_hex_id(can_id):>8}   [{len(data)}]  {data.hex(' ').upper()}"


def asc_line(time, can_id, data, digits="02X"):
    name, words = (
        f"{can_id:{digits}}{'x' * (can_id > 0x7FF)}",
        (f"{byte:{digits}}" for byte in data),
    )
    return f"{time:11.6f} 1  {name:15} Rx   d {len(data)} {' '.join(words)}"


SAVVYCAN_HEADER = "Time Stamp,ID,Extended,Dir,Bus,LEN,D1,D2,D3,D4,D5,D6,D7,D8"


def savvycan_line(time, can_id, data):
    front = f"{round(time * 1e6)},{can_id:08X},{str(can_id > 0x7FF).lower()},Rx,0,{len(data)}"
    return f"{front},{data.ljust(8, bytes(1)).hex(',').upper()},"


ASC_SAMPLE = """\
date Mon Feb 1 03:04:05.500 pm 2027
base hex  timestamps absolute
internal events logged
// version 13.0.0
Begin Triggerblock Mon Feb 1 03:04:05.500 pm 2027
   0.000000 Start of measurement
   0.010000 CAN 1 Status:chip status error active
   0.100000 1  1A0             Rx   d 2 0A FF  Length = 120000 BitCount = 63 ID = 416
   0.150000 1  1A0             TxRq d 2 0A FF
   0.200000 2  1A0x            Tx   d 0
   0.300000 1  7FF             Rx   r 4
   0.400000 1  ErrorFrame ECC: 00000000
   0.500000 CANFD   1 Rx   2B0   1 0 9 12 01 02 03 04 05 06 07 08 09 0a 0b 0c  9000 170 3000 0 0
   0.600000 CANFD   1 Tx   2B1x  Brakes  1 0 1  1 c4  9000 170 3000 0 0 0 0 0
   0.700000 CANFD   1 Rx ErrorFrame Stuff error 0 0
   0.800000 1  Wheels          Rx   d 1 05  Length = 120000 BitCount = 63 ID = 256
   0.900000 1  3C0             Rx   d F 01 02 03 04 05 06 07 08
   1.000000 1  Statistic: D 9 R 0 XD 0 XR 0 E 0 O 0 B 0.10%
   1.100000 CANFD 1 2B2 Rx 1 0 d 2 2 11 22
   1.200000 SV: 2 0 1 ::Door::Open = 1
End TriggerBlock
"""
SCREEN_SAMPLE = """\
 (2027-02-01 15:04:05.500000)  can0  1A0   [2]  0A FF                     '..'
 (2027-02-01 15:04:05.600000)  can0  TX - -  000001A0   [0]                            ''
 (2027-02-01 15:04:05.700000)  can0       7FF   [4]  remote request
 (2027-02-01 15:04:05.800000)  can0  20000004   [8]  00 04 00 00 00 00 00 00   ERRORFRAME
\tcontroller-problem{rx-error-warning}
 (2027-02-01 15:04:05.900000)  can0  RX B -       2B0  [12]  01 02 03 04 05 06 07 08 09 0A 0B 0C
"""
