"""What the compiler says about a finished model."""

from collections.abc import Sequence

from anrad.model_format.model import (
    FIRST_VALUE,
    SCORE_ONE,
    Atlas,
    Model,
    Network,
    frames_to_alert,
    scoring_bytes,
)

_FEW_FRAMES = 1000
_UNFAMILIAR_SCORE = 0.5
_SLOW_FRAMES = 1000
_MOST_NAMED = 3


def summary(model: Model) -> list[str]:
    general, budget = model.networks[0], model.budget
    lexicons = [lexicon for network in model.networks for lexicon in network.lexicons]
    links = sum(len(lexicon.supports) for lexicon in lexicons)
    size = scoring_bytes(model)
    verdict = "meets" if budget.vouched <= budget.wanted else "is too short to show"
    judges = [own for n in model.networks if n.mixing for own in n.mixing.judges]
    prototypes = sum(len(judge.terms) for judge in judges)
    mixes = f"{_count(prototypes, 'prototype')}, " if judges else ""
    mixes += f"{_count(len(model.atlas.envelopes), 'envelope')}, " if model.atlas else ""
    return [
        f"learned from {_count(general.frames, 'frame')} "
        f"of {_count(len(model.features), 'feature')}",
        f"{_count(len(model.networks), 'network')}, {_count(len(lexicons), 'lexicon')}, "
        f"{_count(links, 'link')}, {mixes}{size / 1000:,.0f} kB of scoring tables",
        f"false alarms: the data {verdict} the budget of {budget.wanted:g} {budget.unit}; "
        f"it vouches for at most {_rounded(budget.vouched)} {budget.unit}",
    ]


def doubts(model: Model) -> list[str]:
    """List the reasons not to trust a model."""
    networks = model.networks
    delays = [frames_to_alert(network.decision) for network in networks]
    findings = [
        (
            [network for network in networks if network.frames < _FEW_FRAMES],
            f"too little data to trust, under {_FEW_FRAMES:,} frames; record for longer",
        ),
        (
            [n for n in networks if all(len(lexicon.keys) <= 1 for lexicon in n.lexicons)],
            "the data never changes, so any change will look anomalous",
        ),
        (
            [n for n in networks if n.decision.typical > _UNFAMILIAR_SCORE * SCORE_ONE],
            "most held-out frames looked new, so anomalies will hardly stand out; record more",
        ),
        (
            [n for n, delay in zip(networks, delays, strict=True) if (delay or 0) > _SLOW_FRAMES],
            "some training data is like none of the rest, so most alerts take over "
            f"{_SLOW_FRAMES:,} odd frames; record each kind of work, and a restart, more than once",
        ),
        (
            [n for n in networks if n.mixing and n.mixing.attacks and n.mixing.attacks.settled > 1],
            "some normal work looks like the attacks, so their like ranks high but seldom alerts",
        ),
        (
            [n for n, delay in zip(networks, delays, strict=True) if delay is None],
            "blind: held-out data reached the highest score, so nothing can raise an alert",
        ),
    ]
    told = [_about(found, model) + doubt for found, doubt in findings if found]
    return told + (_doubts_about_envelopes(model.atlas) if model.atlas else [])


def _doubts_about_envelopes(atlas: Atlas) -> list[str]:
    routes, zooms = atlas.features[0].vocabulary, atlas.envelopes[0].zooms[FIRST_VALUE:]
    unjudged = [name for name, zoom in zip(routes, zooms, strict=False) if zoom < 0]
    if not unjudged:
        return []
    return [f"{some(unjudged)}: no path is driven often enough to be judged; record for longer"]


def _about(networks: Sequence[Network], model: Model) -> str:
    if len(model.networks) == 1:
        return ""
    return some([network.context or "the general network" for network in networks]) + ": "


def some(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _rounded(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 10 else f"{rate:.2g}"
