"""STIDE and an exact allow-list, on the recordings that services.py makes."""

import errno

import numpy as np
import peers
from counting import best_on_traces

from anrad.feeds.stored import StoredFeed
from anrad.model_format.frames import CALL, context_at
from anrad.model_format.model import Reading

MOST_CALLS = 10_000_000  # in memory; a longer recording's threads are cut into pieces


def batches_of(folder, name):
    return StoredFeed([str(folder / f"{name}.rec")], Reading(), lambda _: None)


def hashes(names):
    return np.fromiter(map(hash, names), np.int64)  # an empty list would turn them all to floats


def by_thread(parts):
    threads, calls = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(threads, kind="stable")
    return np.split(calls[order], np.flatnonzero(np.diff(threads[order])) + 1)


def threads_of(batches):
    """Yield each thread's calls, as hashes of their names."""
    parts, held = [], 0
    for batch in batches:
        if held > MOST_CALLS:
            yield from by_thread(parts)
            parts, held = [], 0
        codes, names = batch.columns[CALL]
        threads = hashes(stream.name for stream in batch.streams)
        parts.append((threads[batch.stream], hashes(names)[codes]))
        held += len(codes)
    if parts:
        yield from by_thread(parts)


def by_stide(folder, stand_ins, most_false):
    """Give how many it catches when it may raise so many false alerts. It need name nothing."""
    seen = peers.hashed_grams(threads_of(batches_of(folder, "training")))
    normal, *attacks = (
        peers.most_mismatches(seen, threads_of(batches_of(folder, name)))
        for name in ["test", *stand_ins]
    )
    return best_on_traces(normal, [max(scores, default=0) for scores in attacks], most_false)


def triples_of(batches):
    return {
        (context_at(batch, effect.frame), effect.action, effect.object)
        for batch in batches
        for effect in batch.effects or ()
        if effect.error != errno.ENOENT
    }


def by_allow_list(folder, stand_ins):
    """Give how many it catches, and how many distinct normal triples it flags."""
    allowed = triples_of(batches_of(folder, "training"))

    def flagged(name):
        return triples_of(batches_of(folder, name)) - allowed

    # As for anrad, only a flag that names the stand-in counts: the load raises others all the time.
    caught = sum(
        any(text in " ".join(triple) for triple in flagged(name))
        for name, text in stand_ins.items()
    )
    return caught, len(flagged("test"))
