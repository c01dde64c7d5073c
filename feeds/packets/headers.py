"""What is kept of a packet."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from anrad.feeds.tables.cells import labels_of
from anrad.model_format.arrays import F64, I64, Array, Bool
from anrad.model_format.frames import Labels

_NUMBERS = "protocol", "source port", "destination port", "flags", "size", "hops", "is fragment"
SCHEMA = pa.schema(
    {"time": pa.float64(), "source": pa.string(), "destination": pa.string()}
    | dict.fromkeys(_NUMBERS, pa.int64())
)

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
TCP, UDP, ICMP, ICMP6 = 6, 17, 1, 58
PROTOCOLS = {TCP: "tcp", UDP: "udp", ICMP: "icmp", ICMP6: "icmp"}


class Headers(NamedTuple):
    time: F64
    addresses: list[str]
    source: I64  # among the addresses
    destination: I64
    protocol: I64
    source_port: I64
    destination_port: I64
    flags: I64
    size: I64
    hops: I64
    is_fragment: I64

    @classmethod
    def of(cls, packets: Any) -> "Headers":
        ends = [packets[name].combine_chunks() for name in ("source", "destination")]
        codes, names = labels_of(pa.concat_arrays(ends))
        numbers = (packets[name].to_numpy() for name in _NUMBERS)
        time = packets["time"].to_numpy()
        return cls._make([time, list(names), *codes.astype(np.int64).reshape(2, -1), *numbers])

    @property
    def opens(self) -> Bool:
        return np.asarray(self.flags & (SYN | ACK) == SYN)

    @property
    def accepts(self) -> Bool:
        return np.asarray(self.flags & (SYN | ACK) == SYN | ACK)

    @property
    def knocks(self) -> Bool:
        """A scan may send a FIN, or nothing, where a client sends a SYN."""
        return np.asarray((self.protocol == TCP) & (self.flags & (ACK | RST) == 0))


def named(numbers: Array, name_of: Callable[[int], str]) -> Labels:
    distinct, codes = np.unique(numbers, return_inverse=True)
    return Labels(codes.astype(np.int32), list(map(name_of, distinct.tolist())))
