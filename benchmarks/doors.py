"""Every feed through every interface, at three sizes, beside a peer. Usage: doors.py [NAME...]

A cell has the seconds, the peak MB, and how many times as fast as the peer that is. Commands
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
from river.anomaly import HalfSpaceTrees
from sklearn.ensemble import IsolationForest

from anrad.compiler.api import compile_arrays
from anrad.runtime_c.api import Detector

PEER = Path(__file__).with_name("door_peer.py")
STIDE = Path(stide.__file__)
TINY = 200
NEVER_PIPED = "trace", "pid-call", "strace", "recording"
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
    peer_feed, model = feed, scratch / "model"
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
        peer, fitted = STIDE if peer_feed in stide.WORDS else PEER, scratch / f"fitted-{count}"
        fit = best("python", peer, "fit", peer_feed, peer_files[0], fitted)
        output = model if count == usual else scratch / "other"
        cells = [(best("anrad-compile", normal, "-o", output, *options), fit)]
        if count == usual:
            peer_model = fitted
            if peer == PEER:
                peer_model = compiled_forest(pickle.loads(fitted.read_bytes()), scratch / "f.so")
        score = best("python", peer, "score", peer_feed, peer_files[1], peer_model)
        agent = "anrad-agent", "run", model, "--alerts", scratch / "log"
        cells.append((best("anrad", "score", model, later), score))
        cells.append((best(*agent, "--replay", later), score))
        if feed not in NEVER_PIPED:
            cells.append((best(*agent, "--feed", "-", stdin=later), score))
        found[count] = np.array([cost for cost, _ in cells])
        printed = [f"{s:6.2f} {size / 1e6:4.0f} {rival[0] / s:5.1f}x" for (s, size), rival in cells]
        print(
            f"{title:17}{count:>10,}",
            *printed,
            *[" " * 18] * (4 - len(printed)),
            *(f"{s:6.2f} {size / 1e6:4.0f}" for s, size in (fit, score)),
            sep=" |",
            flush=True,
        )
    if 10 * usual in found:
        time, memory = (found[10 * usual] / found[usual]).max(axis=0)
        print(f"  ten times the rows: at most {time:.1f} times the time, {memory:.1f} the memory")


def api_on_calls():
    normal = calls(500_000, 1)
    stored, known = compile_arrays({"call": normal}, categorical=["call"]), stide.fit(normal)
    for count in TINY, 500_000, 5_000_000:
        data = calls(count, 2)
        whole("calls", stored, {"call": data}, partial(stide.score, known, data))
    frames = [{"call": call} for call in calls(SINGLE_FRAMES, 2).tolist()]
    peer = stide.OneByOne(normal)
    one_at_a_time("calls", stored, frames, lambda: list(map(peer.score, frames)))


def api_on_a_table(scratch):
    def named(rows):
        return {f"x{index}": column for index, column in enumerate(rows.T)}

    def predict(forest, rows):
        return forest.predict(tl2cgen.DMatrix(rows))

    normal = np.array(measurements(50_000, 1))
    stored = compile_arrays(named(normal))
    library = compiled_forest(IsolationForest(random_state=0).fit(normal), scratch / "table.so")
    for count in TINY, 50_000, 500_000:
        rows = np.array(measurements(count, 2))
        whole("table", stored, named(rows), partial(predict, tl2cgen.Predictor(library), rows))
    trees, forest = HalfSpaceTrees(seed=0), tl2cgen.Predictor(library, nthread=1)
    rows = np.array(measurements(SINGLE_FRAMES, 2))
    frames = [dict(zip(named(rows), row, strict=True)) for row in rows.tolist()]
    for frame in frames[:500]:
        trees.learn_one(frame)
    peers = (
        lambda: list(map(trees.score_one, frames)),
        lambda: [predict(forest, row) for row in rows[:, None]],
    )
    one_at_a_time("table", stored, frames, *peers)


def whole(title, stored, data, peer):
    count = len(next(iter(data.values())))
    taken = best_seconds(lambda detector: detector.score(data), lambda: Detector(stored))
    ratio = best_seconds(lambda _: peer()) / taken
    print(f"score, {title}, {count:,}: {taken / count * 1e9:.0f} ns a row, {ratio:.2g}x")


def one_at_a_time(title, stored, frames, *peers):
    taken = best_seconds(lambda d: list(map(d.score_one, frames)), lambda: Detector(stored))
    ratio = min(best_seconds(lambda _, peer=peer: peer()) for peer in peers) / taken
    print(f"score_one, {title}: {taken / len(frames) * 1e6:.1f} us a row, {ratio:.2g}x")


def main(names):
    warnings.simplefilter("ignore")
    compile_bytecode()
    titles = "compile", "score", "replay", "live"
    print(" " * 27, *(f"{title:^18}" for title in titles), " peer's fit", "and score", sep=" |")
    for name in names or [*FEEDS, *SHAPES, "api", "help"]:
        with tempfile.TemporaryDirectory() as temporary:
            if name in FEEDS:
                usual, write = FEEDS[name]
                doors(name, name, (TINY, usual, 10 * usual), write, (), Path(temporary))
            elif name in SHAPES:
                feed, count, write, *options = SHAPES[name]
                doors(name, feed, (count,), write, options, Path(temporary))
            elif name == "api":
                api_on_calls()
                api_on_a_table(Path(temporary))
            else:
                for command in "anrad", "anrad-agent", "anrad-compile":
                    print(f"{command} --help: {best(command, '--help')[0] * 1000:.0f} ms")


if __name__ == "__main__":
    main(sys.argv[1:])
