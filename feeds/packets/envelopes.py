"""What is worth learning about a network's traffic. See docs/packets.md."""

from typing import Any

from anrad.model_format.detectors.envelope import NOVELTY, RANGE, Axis, Envelope, Rule, Section
from anrad.model_format.model import Feature

_BURSTS = "ports tried", "connections opened", "resets", "client's servers", "icmp packets"
_IDS = _CLIENT, _SERVER, _SERVICE, _USED, _LOGIN = (
    *("client id", "server id", "service id", "service used", "login id"),
)
_COUNTS = _PORTS, _HOSTS, _CONNECTIONS = (
    *("unanswered ports", "unanswered hosts", "connections this minute"),
)
_VOLUMES = _SENT, _SERVED = "sent this minute", "served this minute"
_OUTPUT, _FIRST_USE = "session's output", "first use"
_FEATURES = (
    Feature("all", False),
    *(Feature(name, True) for name in (*_BURSTS, *_IDS, *_COUNTS, _FIRST_USE)),
    *(Feature(name, True, unit="MB") for name in _VOLUMES),
    Feature(_OUTPUT, True, unit="bytes"),
)
_PLACES = {feature.name: place for place, feature in enumerate(_FEATURES)}
_ALONE: dict[str, Any] = {"is_alone": True, "leak": 0, "fewest_frames": 1}


def _rule(name: str, kind: int, by: list[str], **details: Any) -> Rule:
    return Rule(name, kind, tuple(Axis(_PLACES[axis]) for axis in by), **details)


def _range(target: str, by: list[str], whose: str = "", **details: Any) -> Rule:
    return _rule(f"{whose} {target}".lstrip(), RANGE, by, target=_PLACES[target], **details)


def _total(target: str, by: list[str], whose: str, where: str, **details: Any) -> Rule:
    """The feed has added it up already, so one frame says it all."""
    usual = {"has_low": False, "slack": 3, "relative_slack": 0.5}
    usual["fewest_samples"] = 30 if whose else 1  # the whole network stands in for a quiet host
    return _range(target, by, whose, where=where, **_ALONE | usual | details)


def _novelty(name: str, by: list[str], scope: str, words: str, odds: float = 30) -> Rule:
    told = {"cause": "$port", "scope": scope, "words": words, "trigger": _PLACES[_FIRST_USE]}
    return _rule(name, NOVELTY, by, slack=odds, sample_seconds=10, **_ALONE, **told)


_SCAN = {"scope": "$client", "words": "$client tried $observed ports of $server in vain"}
_SWEEP = {"scope": "$client", "words": "$client tried $port on $observed hosts in vain", "slack": 5}
_RATE = {"words": "$client opened $observed connections to $port on $server in a minute"}
_VOLUME = {"slack": 5, "relative_slack": 2}
# A login from or to somewhere new matters more, so a host need not be as set in its ways.
_LOGIN_ODDS = 5

_RULES = (
    _novelty(
        "client's logins",
        [_CLIENT, _LOGIN],
        "$client",
        "$client never used $port on $server",
        _LOGIN_ODDS,
    ),
    _novelty(
        "server's logins",
        [_SERVER, _LOGIN],
        "$server",
        "$server never served $port to $client",
        _LOGIN_ODDS,
    ),
    _novelty("server's services", [_SERVER, _USED], "$server", "$server never offered $port"),
    _novelty("client's services", [_CLIENT, _USED], "$client", "$client never used $port"),
    _novelty(
        "service's clients",
        [_SERVER, _USED, _CLIENT],
        "$server",
        "$port on $server never had the client $client",
    ),
    _novelty(
        "service's servers",
        [_CLIENT, _USED, _SERVER],
        "$client",
        "$client never went to $server for $port",
    ),
    _total(_PORTS, ["all"], "", "in ten minutes", **_SCAN),
    _total(_PORTS, [_CLIENT], "client's", "in ten minutes from it", **_SCAN),
    _total(_HOSTS, ["all"], "", "in ten minutes", **_SWEEP),
    _total(_HOSTS, [_CLIENT], "client's", "in ten minutes from it", **_SWEEP),
    _total(_CONNECTIONS, [_SERVICE], "", "for this service", **_RATE),
    _total(_CONNECTIONS, [_SERVER, _SERVICE], "server's", "there", **_RATE),
    _total(
        _SENT,
        [_CLIENT],
        "client's",
        "from it",
        words="$client sent $observed to $port on $server in a minute",
        **_VOLUME,
    ),
    _total(
        _SERVED,
        [_SERVER, _SERVICE],
        "server's",
        "from there",
        words="$port on $server sent $observed to $client in a minute",
        **_VOLUME,
    ),
    # A login that fails ends before the server has said much.
    _range(
        _OUTPUT,
        [_SERVICE],
        words="$client's sessions of $port on $server keep ending early, after $observed",
        cause="short logins",
        has_high=False,
        trim=0.02,
        relative_slack=0.4,
        fewest_samples=5,
        leak=0.1,  # a good login between the failures excuses little
        fewest_frames=1.5,
    ),
    *(
        _range(name, ["all"], has_low=False, relative_slack=0.25, fewest_frames=1.5)
        for name in _BURSTS
    ),
)
ENVELOPES = Section(_FEATURES, tuple(map(Envelope, _RULES)))
