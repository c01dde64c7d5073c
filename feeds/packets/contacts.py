"""The envelopes' features: who uses which service, and what that adds up to over minutes."""

import numpy as np

from anrad.feeds.packets.connections import (
    SPAN_SECONDS,
    Connections,
    Flows,
    are_logins,
    name_of,
    services_of,
    spans_of,
)
from anrad.feeds.packets.headers import Headers, named
from anrad.feeds.packets.statistics import highest
from anrad.feeds.packets.tally import Tally, key_of
from anrad.model_format.arrays import F64, I64, U64, Array, firsts
from anrad.model_format.frames import Column, Labels


class Contacts:
    """A contact is one client's use of one service on one server."""

    def __init__(self) -> None:
        self._connections = Connections()
        self._answers, self._minutes = Tally(1), Tally(3)
        self._attempts, self._ports, self._hosts = Tally(2), Tally(1), Tally(1)

    def columns(self, headers: Headers, frame: I64) -> dict[str, Column]:
        flows, spans = self._connections.follow(headers), spans_of(headers.time, SPAN_SECONDS)
        service, is_login = services_of(flows.port), are_logins(flows.port)
        contact = key_of(flows.client_id, flows.server_id, service)
        (answers,) = self._answers.add(key_of(contact, spans), flows.answers)
        is_first = flows.answers & (answers == 1)
        connections, sent, served = self._minutes.add(
            key_of(contact, spans_of(headers.time, 60)),
            *(headers.opens, headers.size * flows.asks, headers.size * ~flows.asks),
        )
        ports, hosts = self._unanswered(flows, spans)
        is_opening = flows.tries | flows.answers
        is_pending = is_opening | ~flows.is_answered
        is_used = flows.is_answered & (flows.port & 0xFFFF > 0)
        login_bytes = _where(is_login, flows.served)
        at = _most_telling(frame, is_opening, login_bytes >= 0, is_first)
        is_client = flows.client == flows.client[at][frame]
        is_alike = is_client & (service == service[at][frame])
        numbers = {
            "client id": flows.client_id,
            "server id": flows.server_id,
            "service id": service,
            "service used": _where(is_used, service),
            # All else that a host does is one member, which shows for how long it was watched.
            "login id": _where(is_used, (contact >> np.uint64(16)) * is_login),
            "first use": is_first,
            "session's output": login_bytes,
        }
        totals = {
            "unanswered ports": _where(is_client & is_pending, ports),
            "unanswered hosts": _where(is_alike & is_pending, hosts),
            "connections this minute": _where(is_alike & is_opening, connections),
            "sent this minute": _where(is_alike, sent / 1e6),
            "served this minute": _where(is_alike, served / 1e6),
        }
        return {
            **{name: np.asarray(values[at], float) for name, values in numbers.items()},
            **{name: highest(frame, values) for name, values in totals.items()},
            "client": Labels(flows.client[at].astype(np.int32), headers.addresses),
            "server": Labels(flows.server[at].astype(np.int32), headers.addresses),
            "port": named(service[at], name_of),
        }

    def _unanswered(self, flows: Flows, spans: U64) -> tuple[I64, I64]:
        """Count what the client has tried in vain in this span: ports on this server, and servers
        on this port."""
        client, server, port = flows.client_id, flows.server_id, flows.port
        # Were busy keys to drive each other from a slot, each turn would look like a new port.
        tries, answers = self._attempts.add(
            key_of(client, server, port, spans), flows.tries, flows.answers, tags=spans
        )
        change = (flows.tries & (tries == 1) & (answers == 0)).astype(int)
        change -= flows.answers & (answers == 1) & (tries > 0)
        (ports,) = self._ports.add(key_of(client, server, spans), change)
        (hosts,) = self._hosts.add(key_of(client, port, spans), change)
        return ports.clip(0), hosts.clip(0)


def _where(applies: Array, values: Array) -> F64:
    return np.where(applies, values, np.nan)


def _most_telling(frame: I64, *merits: Array) -> I64:
    """Pick a packet of each frame. Later merits outrank earlier ones, and the last packet wins."""
    order = np.lexsort([*merits, frame])
    return order[np.roll(firsts(frame[order]), -1)]
