"""Takes off link layers, tags and labels, down to each packet's IP header."""

from collections.abc import Callable

import numpy as np

from anrad.feeds.packets.containers import Packets
from anrad.feeds.packets.octets import Octets
from anrad.model_format.arrays import I64

# What comes next in a packet is named by its EtherType or, where there is none, by one of these.
IPV4, IPV6, _MPLS, _PPPOE = 0x0800, 0x86DD, 0x8847, 0x8864
NOT_IP, CUT, _ETHERNET, _LLC, _PPP, _ANY_IP, _COOKED, _COOKED_2, _HDLC, _UNKNOWN = range(-10, 0)
_LINK, _PPP_PROTOCOL = 1 << 16, 2 << 16  # plus the number of one that is not read
_FIRST_ETHERTYPE = 0x0600
_MOST_LAYERS = 16

# By the link types of tcpdump.org: what a packet starts with, and after how many bytes.
LINKS = {
    1: (_ETHERNET, 0),
    113: (_COOKED, 0),
    276: (_COOKED_2, 0),
    51: (_PPPOE, 0),
    104: (_HDLC, 0),
    204: (_PPP, 1),
    219: (_MPLS, 0),
    **dict.fromkeys([9, 50], (_PPP, 0)),
    **dict.fromkeys([0, 108], (_ANY_IP, 4)),
    **dict.fromkeys([12, 14, 101, 228, 229], (_ANY_IP, 0)),
}
_NEVER_CARRY_IP = (
    *(0x0806, 0x8035, 0x0842, 0x8863, 0x888E),  # ARP, RARP, wake-on-LAN, PPPoE's discovery, 802.1X
    *(0x8808, 0x8809, 0x88CC, 0x88D9, 0x88F5, 0x88F7, 0x8902, 0x9000),  # upkeep of links and clocks
    *(0x887B, 0x8899, 0x88E1, 0x8912, 0x893A),  # the same at home: HomePlug, Realtek, IEEE 1905
    *(0x22F0, 0x8892, 0x88A4, 0x88AB, 0x88B8, 0x88BA, 0x88E3),  # AVTP, field buses, substations
    *(0x6001, 0x6002, 0x6003, 0x6004, 0x809B, 0x80F3, 0x8137),  # DEC, AppleTalk, IPX
)

type Layer = Callable[[Octets, I64], tuple[I64, I64]]


def unwrapped(octets: Octets, packets: Packets) -> tuple[I64, I64]:
    """Give what each packet holds in the end, and where that starts."""
    kinds, places = packets.link + _LINK, packets.start.copy()
    for link in LINKS.keys() & np.unique(packets.link).tolist():
        here = np.flatnonzero(packets.link == link)
        kinds[here] = LINKS[link][0]
        places[here] += LINKS[link][1]
    for _ in range(_MOST_LAYERS):
        if not (outer := sorted(_LAYERS.keys() & np.unique(kinds).tolist())):
            break
        for kind in outer:
            here = np.flatnonzero(kinds == kind)
            inner, places[here] = _LAYERS[kind](octets, places[here])
            kinds[here] = np.where(places[here] > packets.end[here], CUT, inner)
    kinds[np.isin(kinds, _NEVER_CARRY_IP)] = NOT_IP
    return kinds, places


def why_unread(kind: int) -> str:
    if kind == CUT:
        return "its headers are broken or cut short"
    if kind >= _PPP_PROTOCOL:
        return f"PPP protocol 0x{kind - _PPP_PROTOCOL:04X} is not supported"
    if kind >= _LINK:
        return f"link type {kind - _LINK} is not supported"
    if kind in _LAYERS:
        return f"it has more than {_MOST_LAYERS} layers around IP"
    return "it holds no IP header" if kind == _UNKNOWN else f"EtherType 0x{kind:04X} is not known"


def _typed(type_at: int, size: int, otherwise: int = _LLC) -> Layer:
    """A header of a fixed size, with an EtherType or else a smaller number."""

    def layer(octets: Octets, places: I64) -> tuple[I64, I64]:
        kinds = octets.numbers(places + type_at, 2)
        return np.where(kinds < _FIRST_ETHERTYPE, otherwise, kinds), places + size

    return layer


def _llc(octets: Octets, places: I64) -> tuple[I64, I64]:
    """Spanning tree and the like, unless a SNAP header gives an EtherType."""
    header = octets.fields(places, ">u8")
    is_snap = header >> 16 == 0xAAAA03_000000
    kinds = (header & 0xFFFF).astype(np.int64)
    return np.where(is_snap, kinds, NOT_IP), places + 8 * is_snap


def _ppp(octets: Octets, places: I64) -> tuple[I64, I64]:
    """The address and control bytes may be left out, and so may a protocol's leading zero."""
    places = places + 2 * (octets.numbers(places, 2) == 0xFF03)
    protocol = octets.numbers(places, 2)
    is_short = protocol >> 8 & 1
    protocol >>= 8 * is_short
    cases = [protocol == 0x21, protocol == 0x57, protocol == 0x281, protocol >= 0x8000]
    kinds = np.select(cases, [IPV4, IPV6, _MPLS, NOT_IP], _PPP_PROTOCOL + protocol)
    return kinds, places + 2 - is_short


def _mpls(octets: Octets, places: I64) -> tuple[I64, I64]:
    """Under the last label is IP, or a pseudowire's control word, which starts with a zero."""
    is_last = octets.numbers(places + 2) & 1 > 0
    is_wire = is_last & (octets.numbers(places + 4) >> 4 == 0)
    return np.select([is_wire, is_last], [_ETHERNET, _ANY_IP], _MPLS), places + 4 + 4 * is_wire


def _any_ip(octets: Octets, places: I64) -> tuple[I64, I64]:
    version = octets.numbers(places) >> 4
    return np.select([version == 4, version == 6], [IPV4, IPV6], _UNKNOWN), places


_LAYERS: dict[int, Layer] = {
    _ETHERNET: _typed(12, 14),
    _COOKED: _typed(14, 16),
    _COOKED_2: _typed(0, 20),
    _HDLC: _typed(2, 4, _UNKNOWN),
    **dict.fromkeys([0x8100, 0x88A8, 0x9100, 0x9200], _typed(2, 4)),  # VLAN and QinQ
    **dict.fromkeys([_MPLS, 0x8848], _mpls),
    _PPPOE: lambda _, places: (np.full(len(places), _PPP), places + 6),
    _PPP: _ppp,
    _LLC: _llc,
    _ANY_IP: _any_ip,
}
