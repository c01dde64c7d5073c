"""The rules for envelopes."""

from anrad.model_format import envelopes as limits
from anrad.model_format.checks import require, rises, within
from anrad.model_format.envelopes import COMPASS, RANGE, Envelope, Rule
from anrad.model_format.model import MAX_FEATURES, MAX_VALUES, Atlas

_SMALLEST, _LARGEST = 1e-9, 1e12


def validate_atlas(atlas: Atlas) -> None:
    features = len(atlas.features)
    within("the number of the envelopes' features", features, 1, MAX_FEATURES)
    within("the number of envelopes", len(atlas.envelopes), 1, limits.MAX_ENVELOPES)
    within("the feature of weights", atlas.weight or 0, 0, features - 1)
    for feature in atlas.features:
        within("the size of a vocabulary", len(feature.vocabulary), 0, MAX_VALUES)
    for envelope in atlas.envelopes:
        _validate_rule(envelope.rule, features)
        _validate_tables(envelope)


def _validate_rule(rule: Rule, features: int) -> None:
    within("an envelope's kind", rule.kind, 0, COMPASS)
    within("the number of axes", len(rule.axes), 1, limits.MAX_AXES)
    within("an envelope's target", rule.target, 0, features - 1)
    within("fewest_samples", rule.fewest_samples, 1, 2**31)
    for axis in rule.axes:
        within("an axis's feature", axis.feature, 0, features - 1)
        require(not axis.step or _SMALLEST <= axis.step <= _LARGEST, "a step is out of range")
    is_sane = _SMALLEST <= rule.slack <= _LARGEST and 0 <= rule.relative_slack <= _LARGEST
    require(is_sane, "a slack is out of range")


def _validate_tables(envelope: Envelope) -> None:
    cells, kind = envelope.cells, envelope.rule.kind
    require(rises(cells.keys), "cells must rise")
    lengths = [
        len(cells.keys) * has for has in (True, kind == RANGE, kind == RANGE, kind == COMPASS)
    ]
    require(list(map(len, cells[1:])) == lengths, "each cell needs its figures")
    within("a zoom", int(envelope.zooms.max(initial=0)), 0, limits.MAX_ZOOM)
    is_sane = 0 <= envelope.leak <= 0.99 and _SMALLEST <= envelope.capacity <= _LARGEST
    require(is_sane, "an envelope's bucket is out of range")
