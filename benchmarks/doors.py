"""Every feed through every interface, at three sizes, beside a peer. Usage: doors.py [NAME...]

A cell has the seconds, the peak MB, and how many times as fast as the faster peer that is. Commands
are timed whole, with their start. A NAME is a feed, a shape, `api` or `help`.
"""

import pickle
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import stide
import tl2cgen
import treelite
from common import best_seconds, compile_bytecode, measured
from door_inputs import FEEDS, SHAPES, calls, measurements
from door_peer import windows
from river.anomaly import HalfSpaceTrees
from sklearn.ensemble import IsolationForest

from anrad.compiler.api import compile_arrays
from anrad.runtime_c.api import Detector

PEER = Path(__file__).with_name("door_peer.py")
STIDE = Path(stide.__file__)
TINY = 200
NEVER_PIPED = "trace", "pid-call", "strace", "recording", "can-log"
SINGLE_FRAMES = 5000


def best(*command, stdin=None):
    """Quick commands are repeated, since noise matters more to them."""
    results = []
    while len(results) < 3 and sum(seconds for seconds, _ in results) < 1.5:
        with open(stdin or "/dev/null") as file:
            results.append(measured(*command, stdin=file))
    return min(results)


def compiled_forest(fitted, library):
    tl2cgen.export_lib(treelite.sklearn.import_model(fitted), toolchain="gcc", libpath=library)
    return library


def doors(title, feed, counts, write, options, scratch):
    """All sizes are scored by the model of the usual one."""
    peer_feed, model, forest = feed, scratch / "model", None
    usual, ending = counts[len(counts) // 2], ".blf" * (feed == "can-log")
    found = {}
    for count in sorted(counts, key=lambda rows: rows != usual):
        normal, later = peer_files = [scratch / f"{letter}-{count}{ending}" for letter in "ab"]
        for seed, path in enumerate(peer_files, 1):
            write(path, count, seed)
        if feed == "recording":  # the peer gets the same calls as text
            peer_feed, peer_files = "trace", (scratch / "peer-normal", scratch / "peer-later")
            for seed, path in enumerate(peer_files, 1):
                FEEDS["trace"][1](path, count, seed)
        fit = best("python", PEER, "fit", peer_feed, peer_files[0], scratch / "fitted")
        output = model if count == usual else scratch / "other"
        compiled = best("anrad-compile", normal, "-o", output, *options)
        fitted = pickle.loads((scratch / "fitted").read_bytes())
        forest = forest or compiled_forest(fitted, scratch / "forest.so")
        score = best("python", PEER, "score", peer_feed, peer_files[1], forest)
        peers = [fit, score]
        if peer_feed in stide.WORDS:
            for verb, path in zip(("fit", "score"), peer_files, strict=True):
                peers.append(best("python", STIDE, verb, peer_feed, path, scratch / "grams"))
        cells, score = [(compiled, min(peers[::2]))], min(peers[1::2])
        agent = "anrad-agent", "run", model, "--alerts", scratch / "log"
        cells.append((best("anrad", "score", model, later), score))
        cells.append((best(*agent, "--replay", later), score))
        if feed not in NEVER_PIPED:
            cells.append((best(*agent, "--feed", "-", stdin=later), score))
        found[count] = np.array([cost for cost, _ in cells])
        printed = [f"{s:6.2f} {size / 1e6:4.0f} {peer[0] / s:5.1f}x" for (s, size), peer in cells]
        print(
            f"{title:17}{count:>10,}",
            *printed,
            *[" " * 18] * (4 - len(printed)),
            *(f"{s:6.2f} {size / 1e6:4.0f}" for s, size in peers),
            sep=" |",
            flush=True,
        )
    if 10 * usual in found:
        time, memory = (found[10 * usual] / found[usual]).max(axis=0)
        print(f"  ten times the rows: at most {time:.1f} times the time, {memory:.1f} the memory")


def api(scratch):
    for title, make, usual in ("calls", calls, 500_000), ("table", measurements, 50_000):

        def both(count, seed, make=make):
            """Give anrad's columns and the peer's rows."""
            if make is calls:
                return {"call": make(count, seed)}, np.array(windows(make(count, seed).tolist()))
            rows = np.array(make(count, seed))
            return {f"x{index}": column for index, column in enumerate(rows.T)}, rows

        normal, known = both(usual, 1)
        stored = compile_arrays(normal, categorical=["call"] * (make is calls))
        library = compiled_forest(
            IsolationForest(random_state=0).fit(known), scratch / f"{title}.so"
        )
        forest = tl2cgen.Predictor(library)
        for count in TINY, usual, 10 * usual:
            data, rows = both(count, 2)
            taken = best_seconds(
                lambda d, data=data: d.score(data), lambda s=stored: Detector(s), 3
            )
            peer = best_seconds(
                lambda _, f=forest, r=rows: f.predict(tl2cgen.DMatrix(r)), repeats=3
            )
            if make is calls:
                scoring = partial(stide.score, stide.fit(normal["call"]), data["call"])
                peer = min(peer, best_seconds(lambda _, scoring=scoring: scoring(), repeats=3))
            print(
                f"score, {title}, {count:,}: {taken / count * 1e9:.0f} ns a row,",
                f"{peer / taken:.2g}x",
            )
        one_at_a_time(title, stored, library, known, *both(SINGLE_FRAMES, 2))


def one_at_a_time(title, stored, library, known, data, rows):
    trees, forest = HalfSpaceTrees(seed=0), tl2cgen.Predictor(library, nthread=1)
    for row in known[:500].tolist():
        trees.learn_one(dict(enumerate(row)))
    frames = [
        dict(zip(data, row, strict=True)) for row in np.column_stack([*data.values()]).tolist()
    ]
    numbered, lone = [dict(enumerate(row)) for row in rows.tolist()], list(rows[:, None])
    taken = best_seconds(lambda d: list(map(d.score_one, frames)), lambda: Detector(stored), 3)
    peer = min(
        best_seconds(lambda _: list(map(trees.score_one, numbered)), repeats=3),
        best_seconds(lambda _: [forest.predict(tl2cgen.DMatrix(row)) for row in lone], repeats=3),
    )
    if "call" in data:
        one_by_one = partial(stide.OneByOne, set(map(tuple, known.astype(int).tolist())))
        peer = min(peer, best_seconds(lambda s: list(map(s.score, frames)), one_by_one, 3))
    print(f"score_one, {title}: {taken / len(frames) * 1e6:.1f} us a row, {peer / taken:.2g}x")


def main(names):
    warnings.simplefilter("ignore")
    compile_bytecode()
    titles = "compile", "score", "replay", "live"
    peers = "forest: fit", "  and score", " STIDE: fit", "  and score"
    print(" " * 27, *(f"{title:^18}" for title in titles), *peers, sep=" |")
    for name in names or [*FEEDS, *SHAPES, "api", "help"]:
        with tempfile.TemporaryDirectory() as temporary:
            if name in FEEDS:
                usual, write = FEEDS[name]
                doors(name, name, (TINY, usual, 10 * usual), write, (), Path(temporary))
            elif name in SHAPES:
                feed, count, write, *options = SHAPES[name]
                doors(name, feed, (count,), write, options, Path(temporary))
            elif name == "api":
                api(Path(temporary))
            else:
                for command in "anrad", "anrad-agent", "anrad-compile":
                    print(f"{command} --help: {best(command, '--help')[0] * 1000:.0f} ms")


if __name__ == "__main__":
    main(sys.argv[1:])
