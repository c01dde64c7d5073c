"""Which launches and files a model knows."""

from anrad.compiler.detectors import Description
from anrad.model_format.detectors.lineage import NAME, SIGNALS, Section
from anrad.model_format.model import Model


def describe(model: Model) -> Description:
    section: Section = model.sections[NAME]
    launches = [f"{parent} starts {program}" for parent, program in section.launches]
    thresholds = model.thresholds_of(NAME, SIGNALS[:1]).ravel()
    blind = [context for context, threshold in enumerate(thresholds) if threshold >= 1]
    doubt = "it kept starting new programs all through training, so its launches raise no alert"
    return Description(
        facts={"launches": [launch._asdict() for launch in section.launches]},
        lines=[f"launch    {launch}" for launch in launches],
        knows={
            "new launches": launches,
            "new files of": [
                f"{program} ({fingerprint})" for program, fingerprint in section.binaries
            ],
        },
        doubts=[(blind, doubt)] * bool(blind),
    )
