"""Generated CAN traffic and packets."""

import socket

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
        f"({time:.6f}) can0 {can_id:0{8 if can_id > 0x7FF else 3}X}#{data.hex().upper()}\n"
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
