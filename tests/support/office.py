"""A generated office network: desks, servers, NAT, an admin and visitors from outside."""

import socket

import dpkt
import numpy as np

from support.wires import tcp

DESKS = [f"10.1.0.{n}" for n in range(10, 22)]
ADMIN, GATEWAY, DNS, FILES, WEB, DATABASE = (f"10.1.1.{n}" for n in range(1, 7))


def udp(source, destination, ports, size=40):
    ends = map(socket.inet_aton, (source, destination))
    datagram = dpkt.udp.UDP(sport=ports[0], dport=ports[1], data=bytes(size))
    return dpkt.ip.IP(src=next(ends), dst=next(ends), p=17, data=datagram)


def ping(source, destination):
    ends = map(socket.inet_aton, (source, destination))
    return dpkt.ip.IP(src=next(ends), dst=next(ends), p=1, data=dpkt.icmp.ICMP(type=8))


def connection(time, client, server, port, sent=300, served=3000, seconds=0.1):
    """Its data goes in packets of up to 60 kB, as a card that offloads them shows it."""
    own = 32768 + int(time * 7919) % 28000
    data = [
        (asks, 24, min(size - start, 60_000))
        for asks, size in ((True, sent), (False, served))
        for start in range(0, size, 60_000)
    ]
    steps = [(True, 2, 0), (False, 18, 0), *data, (True, 17, 0), (False, 17, 0)]
    ends = {True: (client, server, (own, port)), False: (server, client, (port, own))}
    times = [time, *np.linspace(time + 0.01, time + seconds, len(steps) - 1)]
    return [(at, tcp(*ends[asks], *rest)) for at, (asks, *rest) in zip(times, steps, strict=True)]


def outside(number):
    return f"100.{64 + number % 64}.{number // 64 % 250}.{1 + number // 16000 % 250}"


def working_hours(start, seconds, seed):
    random, packets = np.random.default_rng(seed), []

    def moments(apart):
        return np.sort(random.uniform(start, start + seconds, random.poisson(seconds / apart)))

    def size(usual):
        return 1 + int(usual * random.lognormal(0, 1))

    for client in [*DESKS, ADMIN, *[GATEWAY] * 4]:
        for time in moments(random.uniform(40, 120)):  # a page, and what it embeds
            for later in time + random.exponential(0.5, random.geometric(0.3)):
                own, site = int(random.integers(32768, 61000)), outside(int(random.zipf(1.3)))
                packets += [(later, udp(client, DNS, (own, 53)))]
                packets += [(later + 0.01, udp(DNS, client, (53, own), 120))]
                if (chance := random.random()) < 0.03:  # it is down
                    packets += [(later + n, tcp(client, site, (own, 443), 2)) for n in (1, 2, 4)]
                elif chance < 0.2:  # QUIC
                    packets += [(later + 0.02, udp(client, site, (own, 443), 1200))]
                    packets += [(later + 0.05, udp(site, client, (443, own), 1200))]
                else:
                    port = 80 if chance > 0.92 else 443
                    amounts = size(600), size(9000), random.uniform(0.1, 2)
                    packets += connection(later + 0.02, client, site, port, *amounts)
    for client in DESKS:
        for time in moments(300):
            packets += connection(time, client, FILES, 445, size(5000), size(30_000), 2)
        for time in moments(100):
            packets += [(time, udp(client, "224.0.0.251", (5353, 5353)))]
    for time in moments(5):
        visitor = outside(int(random.integers(1 << 20)))
        packets += connection(time, visitor, WEB, 443, size(500), size(8000), 0.4)
        packets += connection(time + 0.05, WEB, DATABASE, 5432, size(200), size(900), 0.05)
    for time in moments(240):
        server = [FILES, WEB, DATABASE][random.integers(3)]
        packets += connection(time, ADMIN, server, 22, size(4000), 20_000 + size(30_000), 30)
    for time in moments(200):  # passive FTP
        packets += connection(time, DESKS[-2], FILES, 21, 100, 400, 3)
        packets += connection(time + 1, DESKS[-2], FILES, int(random.integers(49152, 65536)))
    for time in moments(15):  # a peer-to-peer client; half of its peers are gone
        peer = outside(int(random.integers(1 << 20))), int(random.integers(1024, 65536))
        packets += connection(time, DESKS[-1], *peer)[: random.choice([1, 99])]
    return packets
