"""anrad confirm: that was an attack."""

import argparse
from itertools import chain

from anrad.compiler.updating import earlier_of, update
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import is_calls
from anrad.workbench.feedback.deployment import Deployment
from anrad.workbench.feedback.selection import frames_of_alert


def run(options: argparse.Namespace) -> int:
    deployment = Deployment(options)
    incidents = {incident.id: incident for incident in map(deployment.incident, options.ids)}
    with deployment.locked():
        if not is_calls(deployment.stored.model.features):
            raise AnradError("only a model of system calls learns attacks")
        print("This would be learned as an attack:")
        print(*(f"  {incident.headline}" for incident in incidents.values()), sep="\n")
        frames = chain.from_iterable(
            frames_of_alert(deployment, incident, incidents) for incident in incidents.values()
        )
        new = update(
            earlier_of(deployment.stored, deployment.model_path), (), attacks=lambda _: frames
        )
        deployment.offer(new, options.output, options.yes)
    return 0
