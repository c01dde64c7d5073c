"""anrad confirm: that was an attack."""

import argparse
from itertools import chain

from anrad.compiler.updating import earlier_of, update
from anrad.model_format.errors import AnradError
from anrad.model_format.frames import is_calls
from anrad.workbench.selection import frames_of_alert
from anrad.workbench.site import Site


def run(options: argparse.Namespace) -> int:
    site = Site(options)
    incidents = {own.id: own for own in map(site.incident, options.ids)}
    with site.locked():
        if not is_calls(site.stored.model.features):
            raise AnradError("only a model of system calls learns attacks")
        print("This would be learned as an attack:")
        print(*(f"  {own.headline}" for own in incidents.values()), sep="\n")
        frames = chain.from_iterable(
            frames_of_alert(site, own, incidents) for own in incidents.values()
        )
        new = update(earlier_of(site.stored, site.model_path), (), attacks=lambda _: frames)
        site.offer(new, options.output, options.yes)
    return 0
