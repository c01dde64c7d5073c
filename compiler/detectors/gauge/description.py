"""What each context's gauges have learned."""

from anrad.compiler.detectors import Description
from anrad.model_format.detectors.gauge import NAME
from anrad.model_format.model import Model, array_bytes


def describe(model: Model) -> Description:
    contexts = []
    for gauges in model.sections[NAME].gauges:
        names = [model.features[index].name for index in gauges.features]
        pairs = zip(names, gauges.parents.tolist(), strict=True)
        follows = {name: names[parent] for name, parent in pairs if names[parent] != name}
        facts = {
            "bytes": array_bytes(gauges),
            "rows_are_ordered": gauges.is_ordered,
            "follows": follows,
        }
        lines = [f"gauges: rows are {'in order' if gauges.is_ordered else 'in no order'}"]
        lines += (f"{name} follows {parent}" for name, parent in follows.items())
        contexts.append(({"gauges": facts}, lines))
    return Description(contexts=contexts)
