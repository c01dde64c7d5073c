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
        self._answers, self._volumes, self._logins = Tally(1), Tally(3), Tally(2)
        # These two tell what is a first, so their keys share slots. Were busy keys to drive each
        # other out, each turn would look like another port or client.
        self._attempts, self._visits = Tally(2), Tally(1)
        self._ports, self._hosts, self._clients = Tally(1), Tally(1), Tally(1)

    def columns(self, headers: Headers, frame: I64) -> dict[str, Column]:
        flows = self._connections.follow(headers)
        spans, minutes = (spans_of(headers.time, seconds) for seconds in (SPAN_SECONDS, 60))
        service, is_login = services_of(flows.port), are_logins(flows.port)
        contact = key_of(flows.client_id, flows.server_id, service)
        (answers,) = self._answers.add(key_of(contact, spans), flows.answers)
        is_first, ends_login = flows.answers & (answers == 1), is_login & flows.ends
        is_used = flows.is_answered & (flows.port & 0xFFFF > 0)
        facts = {
            "client id": flows.client_id,
            "server id": flows.server_id,
            "service id": service,
            "service used": _where(is_used, service),
            # All else that a host does is one member, which shows for how long it was watched.
            "login id": _where(is_used, (contact >> np.uint64(16)) * is_login),
            "first use": is_first,
            "login ended": ends_login,
            "last login": self._last_login(flows, contact, is_login, headers.time),
        }

        is_opening = flows.tries | flows.answers
        at = _most_telling(frame, is_opening, ends_login, is_first)
        is_client = flows.client == flows.client[at][frame]
        is_alike = is_client & (service == service[at][frame])
        is_pending = is_opening | ~flows.is_answered
        ports, hosts = self._unanswered(flows, spans)
        visit = key_of(contact, minutes)
        connections, sent, served = self._volumes.add(
            visit, headers.opens, headers.size * flows.asks, headers.size * ~flows.asks
        )
        (tries,) = self._visits.add(visit, flows.tries, tags=minutes)
        arrives = flows.tries & (tries == 1)
        (clients,) = self._clients.add(key_of(flows.server_id, service, minutes), arrives)
        totals = {
            "unanswered ports": _where(is_client & is_pending, ports),
            "unanswered hosts": _where(is_alike & is_pending, hosts),
            "clients this minute": _where(is_alike & arrives, clients),
            "connections this minute": _where(is_alike & is_opening, connections),
            "sent this minute": _where(is_alike, sent / 1e6),
            "served this minute": _where(is_alike, served / 1e6),
        }
        totals = {name: highest(frame, values) for name, values in totals.items()}
        return {
            **{name: np.asarray(values[at], float) for name, values in facts.items()},
            **totals,
            "round hosts": _is_round(totals["unanswered hosts"]),
            "round clients": _is_round(totals["clients this minute"]),
            "client": Labels(flows.client[at].astype(np.int32), headers.addresses),
            "server": Labels(flows.server[at].astype(np.int32), headers.addresses),
            "port": named(service[at], name_of),
        }

    def _unanswered(self, flows: Flows, spans: U64) -> tuple[I64, I64]:
        """Count what the client has tried in vain in this span: ports on this server, and servers
        on this port."""
        client, server, port = flows.client_id, flows.server_id, flows.port
        tries, answers = self._attempts.add(
            key_of(client, server, port, spans), flows.tries, flows.answers, tags=spans
        )
        change = (flows.tries & (tries == 1) & (answers == 0)).astype(int)
        change -= flows.answers & (answers == 1) & (tries > 0)
        (ports,) = self._ports.add(key_of(client, server, spans), change)
        (hosts,) = self._hosts.add(key_of(client, port, spans), change)
        return ports.clip(0), hosts.clip(0)

    def _last_login(self, flows: Flows, contact: U64, is_login: Array, time: F64) -> F64:
        """Give what the server sent in the contact's last session, if that has just ended. The
        session after some failed ones may be the break-in."""
        ends, seconds = flows.ends[is_login], np.nan_to_num(time[is_login]).clip(0, 1e12)
        served, ended = self._logins.add(
            contact[is_login], flows.served[is_login] * ends, (1 + seconds) * ends, restarts=ends
        )
        found = np.full(len(time), np.nan)
        found[is_login] = _where((ended > 0) & (abs(seconds - ended) < SPAN_SECONDS), served)
        return found


def _where(applies: Array, values: Array) -> F64:
    return np.where(applies, values, np.nan)


def _is_round(counts: F64) -> F64:
    """Mark four counts in each doubling, so that a sweep is not evidence at every host."""
    return np.asarray(np.frexp(counts)[0] * 8 % 1 == 0, float)


def _most_telling(frame: I64, *merits: Array) -> I64:
    """Pick a packet of each frame. Later merits outrank earlier ones, and the last packet wins."""
    order = np.lexsort([*merits, frame])
    return order[np.roll(firsts(frame[order]), -1)]
