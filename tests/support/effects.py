"""Made-up work with effects, and the effects of real programs."""

import subprocess
import sys

from anrad.compiler.settings import DEFAULT
from anrad.compiler.training import train
from anrad.feeds.job import CALL_FEATURES
from anrad.feeds.stored import StoredFeed
from anrad.model_format.effects import Effect
from anrad.model_format.model import Reading
from anrad.runtime_c.scorer import Scorer
from support.calls import NOON, process_batch
from support.commands import ROOT
from support.data import service_calls

WORK = service_calls(40, seed=1)
PRELUDE = "import ctypes, os, socket, sys\nfrom contextlib import suppress\n"


def python(code):
    return [sys.executable, "-I", "-S", "-c", PRELUDE + code]


def effects_in(path):
    feed = StoredFeed([str(path)], Reading(), print)
    return [effect for batch in feed for effect in batch.effects or ()]


def build_uring(folder):
    source = ROOT / "tests/support/uring.c"
    subprocess.run(["gcc", "-D_GNU_SOURCE", source, "-luring", "-o", folder / "uring"], check=True)
    return folder / "uring"


def doing(*deeds, at=0, pid=10, **details):
    """One process. A deed is "action object", or an effect."""
    effects = [Effect(0, *deed.rsplit(" ", 1)) if isinstance(deed, str) else deed for deed in deeds]
    batch = process_batch(WORK, pid=pid, time=NOON + at, **details)
    return batch._replace(effects=[effect._replace(frame=20) for effect in effects])


def learned(minute, minutes=30):
    """Give a model of a program that does `minute(n)` in each."""
    batches = (doing(*minute(n), at=60 * n) for n in range(minutes))
    return train(batches, CALL_FEATURES, Reading(), DEFAULT, 1.0)


def alerts_of(stored, *deeds, **options):
    """Give the alerts of the deeds, each done by a process of its own, an hour apart."""
    scorer = Scorer(stored.model, **options)
    batches = (doing(deed, at=3600 * n, pid=10 + n) for n, deed in enumerate(deeds, 1))
    return [alert for batch in batches for alert in scorer.score(batch).alerts]
