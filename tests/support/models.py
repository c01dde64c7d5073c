"""Reaching into a model."""

from anrad.compiler.detectors.confabulation.description import frames_to_alert
from anrad.model_format.detectors.confabulation import Section


def first(model, detector="confabulation"):
    """Give what a detector has learned for the general context."""
    return model.sections[detector][0][0]


def with_first(model, part, detector="confabulation"):
    section = model.sections[detector]
    section = section._replace(**{section._fields[0]: (part, *section[0][1:])})
    return model._replace(sections={**model.sections, detector: section})


def with_networks(model, *networks):
    contexts = tuple(model.contexts[0]._replace(name="x" * n) for n in range(len(networks)))
    return model._replace(contexts=contexts, sections={"confabulation": Section(networks)})


def delay(model):
    return frames_to_alert(model)[0]


def thresholds(model, detector=None):
    """Give the general context's, by signal."""
    return {t.signal: t.levels[0] for t in model.thresholds if detector in (None, t.detector)}
