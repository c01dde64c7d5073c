"""What an update changed, in words."""

from collections.abc import Iterator

import numpy as np

from anrad.compiler.summary import some
from anrad.model_format.model import Model, Network, frames_to_alert, scoring_bytes

_MOST_NAMED = 20
_NOTICEABLE = 0.1  # of a threshold


def changes(old: Model, new: Model) -> list[str]:
    before, after = ({own.context: own for own in model.networks} for model in (old, new))
    pairs = [(old.networks[0], new.networks[0])]
    pairs += [(before[own.context], own) for own in new.networks[1:] if own.context in before]
    kind = "programs" if new.lineage else "contexts"
    lists = {
        f"new {kind}": [name for name in after if name and name not in before],
        f"forgotten {kind}": [name for name in before if name and name not in after],
        **_names(old, new),
        "wider ranges": sorted({name for pair in pairs for name in _widened(new, *pair)}),
        "thresholds": [line for pair in pairs for line in _thresholds(*pair)],
    }
    if old.lineage and new.lineage:
        launches = sorted(set(new.lineage.launches) - set(old.lineage.launches))
        lists["new launches"] = [f"{own.parent} starts {own.program}" for own in launches]
        files = set(new.lineage.binaries) - set(old.lineage.binaries)
        lists["new files of"] = sorted({own.program for own in files} & before.keys())
    figures = zip(_figures(old).items(), _figures(new).values(), strict=True)
    return [
        f"learned from {new.networks[0].frames - old.networks[0].frames:,} new frames",
        *(f"{title}: {some(names, _MOST_NAMED)}" for title, names in lists.items() if names),
        ", ".join(f"{noun} {first:,} to {last:,}" for (noun, first), last in figures if last),
    ]


def _names(old: Model, new: Model) -> dict[str, list[str]]:
    features = [[*own.features, *(own.atlas.features if own.atlas else ())] for own in (old, new)]
    found = {
        f"new values of {after.name}": list(after.vocabulary[len(before.vocabulary) :])
        for before, after in zip(*features, strict=True)
    }
    before, after = (own.networks[0].mixing for own in (old, new))
    if before and after:  # the powerful calls had symbols all along
        is_new = np.pad(before.calls, (0, len(after.calls) - len(before.calls))) == 0
        calls = zip(new.features[0].vocabulary, (is_new & (after.calls > 0))[2:], strict=False)
        return {"new calls": [name for name, own in calls if own]}
    return found


def _widened(model: Model, old: Network, new: Network) -> Iterator[str]:
    for feature, before, after in zip(model.features, old.edges, new.edges, strict=True):
        if not np.array_equal(before, after):
            yield f"{feature.name} {after[0]:.6g} to {after[-1]:.6g}"


def _thresholds(old: Network, new: Network) -> Iterator[str]:
    def of(network: Network) -> dict[str, float]:
        return {
            "odd frames to alert": frames_to_alert(network.decision) or 0,
            "share of new calls": network.mixing.shares.settled if network.mixing else 0,
            "gauges' capacity": network.gauges.capacity if network.gauges else 0,
        }

    for (what, before), after in zip(of(old).items(), of(new).values(), strict=True):
        if abs(after - before) > _NOTICEABLE * before:
            yield f"{new.context} {what} from {before:.5g} to {after:.5g}".lstrip()


def _figures(model: Model) -> dict[str, int]:
    mixings = [own.mixing for own in model.networks if own.mixing]
    return {
        "patterns": sum(len(own.keys) for network in model.networks for own in network.lexicons),
        "prototypes": sum(len(own.kinds.terms) + len(own.shares.judge.terms) for own in mixings),
        "prototypes against attacks": sum(len(m.attacks.judge.terms) for m in mixings if m.attacks),
        "cells": sum(len(own.cells.keys) for own in model.atlas.envelopes) if model.atlas else 0,
        "kB of scoring tables": round(scoring_bytes(model) / 1000),
    }
