"""Building support/puppet.c, and a model of its plain work."""

import subprocess

from support.commands import BIN, ROOT, run
from support.live import Puppet


def build_puppet(folder):
    source = ROOT / "tests/support/puppet.c"
    subprocess.run(["gcc", "-static", "-pthread", source, "-o", folder / "puppet"], check=True)
    return folder / "puppet"


def learn_puppet(path):
    """Learn from a few runs, in which /bin/true is started."""
    recording, model = path.with_name("normal.rec"), path.with_name("model")
    for _ in range(3):
        with Puppet([BIN / "anrad-agent", "record", "-o", recording, "--", path]) as process:
            process.do(*["work 100", "work 3", "work 20", "spawn /bin/true"] * 20)
    run("anrad-compile", recording, "-o", model)
    return model
