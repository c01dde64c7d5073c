"""The paper's vehicle experiment, on SUMO traffic and on NGSIM. Usage: vehicles.py DATA

All anomalies are synthetic: traffic.py edits them into the tracks.
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from common import replayed, run
from traffic import KINDS, ngsim_tracks, simulate, tracks_in, with_anomalies, write

from anrad.feeds.stored import StoredFeed
from anrad.model_format.storage import load
from anrad.runtime_c.scorer import Scorer

EACH = 20
OUTSTANDING = 0.8
FRAMES_LOOKED_AT = 10  # of each anomaly


def outstanding_lexicons(model_path, path, starts):
    """Count the network's lexicons that score above 0.8 during each kind of anomaly."""
    model, counts = load(model_path).model, {kind: Counter() for kind in KINDS}
    scorer = Scorer(model)
    for batch in StoredFeed.for_model([str(path)], model, None, lambda _: None):
        for slot, stream in enumerate(batch.streams if len(batch.stream) else ()):
            if stream.name in starts:
                places = np.flatnonzero(batch.stream == slot)
                alone = batch._replace(
                    columns={name: column.take(places) for name, column in batch.columns.items()},
                    **{
                        name: getattr(batch, name).take(places)
                        for name in ("stream", "row", "context", "owner", "time", "gap")
                    },
                )
                during = np.flatnonzero(alone.time >= starts[stream.name])
                for frame in during[:: max(len(during) // FRAMES_LOOKED_AT, 1)].tolist():
                    loud = (
                        r.lexicon for r in scorer.introspect(alone, frame) if r.score > OUTSTANDING
                    )
                    counts[stream.name.rpartition(" ")[0]].update(loud)
    return counts


def experiment(title, normal, later, folder, training=None):
    model, test = folder / "model", folder / "test.csv"
    run("anrad-compile", training or write(normal, folder / "training.csv"), "-o", model)
    alerts, _ = replayed(model, write(later, test))
    alarmed = {alert["device"]["id"] for alert in alerts}
    print(f"{title}: {len(normal)} vehicles train; {len(alarmed)} of {len(later)} later ones alert")
    for alert in alerts[:5]:
        print(f"    {alert['message']}")
    # A few at a time, so that there are normal vehicles left in short data.
    rounds = 1 if len(later) > 15 * EACH else 5
    caught, reasons, lexicons = (
        Counter(),
        {k: Counter() for k in KINDS},
        {k: Counter() for k in KINDS},
    )
    injected, bystanders, disturbed = Counter(), 0, 0
    for seed in range(rounds):
        tracks, starts = with_anomalies(later, normal, EACH // rounds, seed)
        alerts, _ = replayed(model, write(tracks, test))
        first = {alert["device"]["id"]: alert for alert in reversed(alerts)}
        bystanders, disturbed = (
            bystanders + len(tracks) - len(starts),
            disturbed + len(first.keys() - starts),
        )
        for name in starts:
            kind = name.rpartition(" ")[0]
            injected[kind] += 1
            if name in first:
                caught[kind] += 1
                reasons[kind][first[name]["anrad"]["reasons"][0]["lexicon"]] += 1
        for kind, counts in outstanding_lexicons(model, test, starts).items():
            lexicons[kind] += counts
    print(f"  with anomalies among them, {disturbed} of {bystanders} normal vehicles alert")
    for kind in KINDS:
        print(f"  {kind}: {caught[kind]} of {injected[kind]}; first reasons {dict(reasons[kind])}")
        print("    outstanding:", " | ".join(name for name, _ in lexicons[kind].most_common(3)))


def main(data, folder):
    normal = tracks_in(simulate(folder, "training.xml", 240, seed=1))
    experiment("SUMO", normal, tracks_in(simulate(folder, "test.xml", 30, seed=2)), folder)
    tracks = sorted(ngsim_tracks(data / "ngsim/i80.parquet"), key=lambda track: track.time[0])
    split = len(tracks) * 3 // 5
    experiment("NGSIM", tracks[:split], tracks[split:], folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
