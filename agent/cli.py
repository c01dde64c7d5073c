"""anrad-agent: score a feed and write explained alerts."""

import argparse
from collections.abc import Sequence

from anrad.feeds.formats import READERS
from anrad.model_format.errors import run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="anrad-agent", description="The anrad sensor.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    run = commands.add_parser("run", help="score a feed and write alerts")
    run.add_argument("model", metavar="MODEL")
    run.add_argument("--replay", required=True, action="extend", nargs="+", metavar="PATH")
    run.add_argument("--format", choices=READERS, help="do not recognise the format")
    run.add_argument("--alerts", metavar="FILE", help="append JSON Lines here (default: stdout)")
    options = parser.parse_args(argv)
    return run_command(parser.prog, lambda: _run(options))


def _run(options: argparse.Namespace) -> int:
    # Imported late, so that --help does not wait for numpy.
    from anrad.agent.replay import replay

    return replay(options.model, options.replay, options.format, options.alerts)
