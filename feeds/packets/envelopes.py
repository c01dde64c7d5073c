"""What is worth learning about a network's traffic. See docs/packets.md."""

from typing import Any

from anrad.model_format.detectors.envelope import NOVELTY, RANGE, Axis, Envelope, Rule, Section
from anrad.model_format.model import Feature

_BURSTS = "ports tried", "connections opened", "resets", "client's servers", "icmp packets"
_FEATURES = (
    Feature("all", False),
    *(
        Feature(name, True)
        for name in (
            *_BURSTS,
            *("client id", "server id", "service id", "service used", "login id"),
            *("unanswered ports", "unanswered hosts"),
            *("clients this minute", "connections this minute"),
            *("first use", "login ended", "round hosts", "round clients"),
        )
    ),
    *(Feature(name, True, unit="MB") for name in ("sent this minute", "served this minute")),
    Feature("last login", True, unit="bytes"),
)
_PLACES = {feature.name: place for place, feature in enumerate(_FEATURES)}
_ALL, _CLIENT, _SERVER, _SERVICE, _USED, _LOGIN = (
    Axis(_PLACES[name])
    for name in ("all", "client id", "server id", "service id", "service used", "login id")
)
_ALONE = Rule("", RANGE, (), is_alone=True, leak=0, fewest_frames=1)

_NOVELTY = _ALONE._replace(
    kind=NOVELTY, slack=30, sample_seconds=10, trigger=_PLACES["first use"], cause="$port"
)
# A login from or to somewhere new matters more, so a host need not be as set in its ways.
_NEW_LOGIN = _NOVELTY._replace(slack=5)
_NEW_SERVER = "$client never used $port on $server"
_NEW_CLIENT = "$server never served $port to $client"
_NOVELTIES = (
    (_NEW_LOGIN, "client's logins", (_CLIENT, _LOGIN), _NEW_SERVER),
    (_NEW_LOGIN, "server's logins", (_SERVER, _LOGIN), _NEW_CLIENT),
    (_NOVELTY, "server's services", (_SERVER, _USED), "$server never offered $port"),
    (_NOVELTY, "client's services", (_CLIENT, _USED), "$client never used $port"),
    (_NOVELTY, "service's clients", (_SERVER, _USED, _CLIENT), _NEW_CLIENT),
    (_NOVELTY, "service's servers", (_CLIENT, _USED, _SERVER), _NEW_SERVER),
    (_NOVELTY, "services", (_ALL, _USED), "$client used $port on $server, which no host did"),
)


def _range(rule: Rule, target: str, axes: tuple[Axis, ...], **details: Any) -> Rule:
    return rule._replace(name=target, target=_PLACES[target], axes=axes, **details)


def _own(rule: Rule, host: Axis) -> Rule:
    """Hold a host against itself, so that a busy one does not hide the others."""
    whose = "client" if host == _CLIENT else "server"
    return rule._replace(
        name=f"{whose}'s {rule.name}",
        axes=(host, *(axis for axis in rule.axes if axis != _ALL)),
        where=f"for this {whose}",
        fewest_samples=30,
    )


# The feed has added these up already, so one frame says it all.
_TOTAL = _ALONE._replace(has_low=False, slack=3, relative_slack=0.5)
_VOLUME = _TOTAL._replace(slack=5, relative_slack=2)
_SCAN = _range(
    _TOTAL,
    "unanswered ports",
    (_ALL,),
    words="$client tried $observed ports of $server in vain within ten minutes",
    scope="$client",
)
_SWEEP = _range(
    _TOTAL,
    "unanswered hosts",
    (_ALL,),
    words="$client tried $port on $observed hosts in vain within ten minutes",
    scope="$client",
    trigger=_PLACES["round hosts"],
    slack=5,
)
_RATE = _range(
    _TOTAL,
    "connections this minute",
    (_SERVICE,),
    words="$client opened $observed connections to $port on $server in a minute",
    where="for this service",
)
_CROWD = _range(
    _TOTAL,
    "clients this minute",
    (_SERVICE,),
    words="$port on $server had $observed clients in a minute",
    scope="$server",
    trigger=_PLACES["round clients"],
    slack=10,
    relative_slack=1,
)
_SENT = _range(
    _VOLUME,
    "sent this minute",
    (_ALL,),
    words="$client sent $observed to $port on $server in a minute",
)
_SERVED = _range(
    _VOLUME,
    "served this minute",
    (_SERVICE,),
    words="$port on $server sent $observed to $client in a minute",
)
# A login that fails ends before the server has said much.
_SHORT_LOGINS = _range(
    Rule("", RANGE, (), has_high=False, trim=0.02, relative_slack=0.4, fewest_frames=1.5),
    "last login",
    (_SERVICE,),
    words="$client's sessions of $port on $server end early, with $observed from the server",
    cause="short logins",
    trigger=_PLACES["login ended"],
    fewest_samples=5,
    leak=0.1,  # a good login between the failures excuses little
)
_BURST = Rule("", RANGE, (), has_low=False, relative_slack=0.25, fewest_frames=1.5)

_RULES = (
    *(
        rule._replace(
            name=name, axes=axes, words=words, scope="$server" if axes[0] == _SERVER else "$client"
        )
        for rule, name, axes, words in _NOVELTIES
    ),
    *(_SCAN, _SWEEP, _RATE, _SHORT_LOGINS),
    *(_own(rule, _CLIENT) for rule in (_SCAN, _SWEEP, _SENT)),
    *(_own(rule, _SERVER) for rule in (_RATE, _CROWD, _SERVED)),
    *(_range(_BURST, name, (_ALL,)) for name in _BURSTS),
)
ENVELOPES = Section(_FEATURES, tuple(map(Envelope, _RULES)))
