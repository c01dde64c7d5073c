"""Incidents caught and false alerts at default settings. It fails if a figure has got worse.

The seeded sets always run. --data adds the public sets, and --services the real ones, as root.
"""

import argparse
import json
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import quality_sets
import seeded_sets
import services

FIGURES = Path(__file__).with_name("quality.json")


def chosen_sets(options):
    sets = dict(seeded_sets.SETS)
    if options.data:
        sets |= {name: partial(run, options.data) for name, run in quality_sets.SETS.items()}
    if options.services:
        sets |= {name: partial(services.measure, name) for name in services.SERVICES}
    if unknown := set(options.names) - sets.keys():
        sys.exit(f"no set is called {', '.join(sorted(unknown))}; there are {', '.join(sets)}")
    return {name: sets[name] for name in options.names or sets}


def main(options):
    warnings.simplefilter("ignore")
    kept, worse = json.loads(options.figures.read_text()), []
    print("| Set | Caught | False alerts | Vouched for | The best peer catches |")
    print("|---" * 5 + "|")
    for name, measure in chosen_sets(options).items():
        with tempfile.TemporaryDirectory() as scratch:
            (caught, incidents, false, vouched), peers = measure(Path(scratch))
        best = max(peers, key=peers.get, default=None)
        peer = f"{peers[best]:,}: {best}" if best else ""
        share = f"{caught:,} of {incidents:,}" if incidents else ""
        print(f"| {name} | {share} | {false:,} | {vouched:,.1f} | {peer} |", flush=True)
        if options.accept:
            kept[name] = {"caught": caught, "false": false}
        elif name not in kept:
            worse.append(f"{name} has no figures yet; run with --accept")
        elif caught < kept[name]["caught"] or false > kept[name]["false"]:
            worse.append("{} was better: {caught} caught, {false} false".format(name, **kept[name]))
    if options.accept:
        lines = (f"  {json.dumps(name)}: {json.dumps(figures)}" for name, figures in kept.items())
        options.figures.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    sys.exit("\n".join(worse) or None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SET")
    parser.add_argument("--data", type=Path, help="the folder of the public sets")
    parser.add_argument("--services", action="store_true", help="run the real services too")
    parser.add_argument("--figures", type=Path, default=FIGURES, help="those to hold")
    parser.add_argument("--accept", action="store_true", help="hold this run's figures from now on")
    main(parser.parse_args())
