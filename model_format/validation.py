"""Every rule that the C runtime relies on. It indexes by these tables without checking again."""

import math

from anrad.model_format import model as limits
from anrad.model_format.checks import distinct, in_range, require, within
from anrad.model_format.detectors import DETECTORS, format_of
from anrad.model_format.model import Model, Reading


def validate(model: Model) -> None:
    """Raise MalformedError unless the model is safe to score with."""
    within("the window", model.window, 1, limits.MAX_WINDOW)
    within("the number of features", len(model.features), 1, limits.MAX_FEATURES)
    within("the number of contexts", len(model.contexts), 1, limits.MAX_CONTEXTS)
    distinct("a feature", [feature.name for feature in model.features])
    distinct("a context", [context.name for context in model.contexts])
    for feature in model.features:
        most = 0 if feature.numeric else limits.MAX_VALUES
        within("the size of a vocabulary", len(feature.vocabulary), 0, most)
        distinct("a name in a vocabulary", feature.vocabulary)
    for _, _, (interval, counters) in model.contexts:
        is_known = all(0 <= n < len(model.features) and model.features[n].numeric for n in counters)
        require(is_known and len(set(counters)) == len(counters), "a counter is no feature")
        require(in_range(interval), "the interval between rows is out of range")
    rates = model.budget.wanted, model.budget.vouched
    require(all(0 < rate < math.inf for rate in rates), "a false-alarm rate is out of range")
    for threshold in model.thresholds:
        is_whole = len(threshold.levels) in (1, len(model.contexts))
        require(is_whole and in_range(threshold.levels, 1e-9), "a threshold is out of range")
    require(DETECTORS[0] in model.sections, "the model has no network")
    for name in DETECTORS:
        if name in model.sections:
            format_of(name).validate(model.sections[name], model)
    _validate_reading(model.reading)


def _validate_reading(reading: Reading) -> None:
    require(reading.subject in limits.SUBJECTS, "the subject is not known")
    fleet = reading.fleet
    require((fleet is not None) == (reading.subject == limits.VEHICLES), "vehicles need a fleet")
    if fleet:
        is_sane = 1e-6 <= fleet.interval <= 1e9 and 0 < fleet.speed_unit < 1e3
        require(is_sane and abs(fleet.latitude) < 90, "a fleet's figure is out of range")
        roles = {pair.role for pair in reading.roles}
        is_placed = roles >= ({"latitude", "longitude"} if "latitude" in roles else {"x", "y"})
        require(is_placed and "time" in roles, "vehicles need a clock and a place")
