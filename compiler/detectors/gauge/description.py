"""What each context's gauges have learned."""

from collections import Counter

from anrad.compiler.detectors import Description
from anrad.model_format.detectors.gauge import DAILY, NAME, WEEKLY
from anrad.model_format.model import Model, array_bytes

_SEASONS = {DAILY: "daily", WEEKLY: "weekly"}


def describe(model: Model) -> Description:
    contexts, sizes = [], Counter[str]()
    for gauges, context in zip(model.sections[NAME].gauges, model.contexts, strict=True):
        names = [model.features[index].name for index in gauges.features]
        pairs = zip(names, gauges.parents.tolist(), strict=True)
        follows = {name: names[parent] for name, parent in pairs if names[parent] != name}
        periods = zip(names, gauges.charts.periods.tolist(), strict=True)
        seasons = {name: _SEASONS[period] for name, period in periods if period in _SEASONS}
        counters = [model.features[index].name for index in context.series.counters]
        facts = {
            "bytes": array_bytes(gauges),
            "rows_are_ordered": gauges.is_ordered,
            "follows": follows,
            "seasons": seasons,
            "counters": counters,
        }
        lines = [f"gauges: rows are {'in order' if gauges.is_ordered else 'in no order'}"]
        lines += (f"{name} follows {parent}" for name, parent in follows.items())
        lines += (f"{name} has a {season} pattern" for name, season in seasons.items())
        lines += (f"{name} is a counter, and is judged by its rate" for name in counters)
        sizes["daily or weekly patterns"] += len(seasons)
        sizes["counters"] += len(counters)
        contexts.append(({"gauges": facts}, lines))
    return Description(contexts=contexts, sizes=sizes)
