"""anrad: score, evaluate and report on stored input, look inside a model, or see a demo."""

import argparse
from collections.abc import Sequence
from importlib import import_module

from anrad.feeds.formats import DATE_ORDERS, READERS
from anrad.model_format.command import run_command
from anrad.model_format.detection import BACKENDS, Detection


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="anrad", description="Work with anrad models.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    score = commands.add_parser("score", help="print scores as CSV; higher is more anomalous")
    score.set_defaults(module="score")
    score.add_argument("model", metavar="MODEL")
    score.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, or - for stdin")
    score.add_argument("--per", choices=["stream", "frame"], default="stream")
    _add_choices(score)
    score.add_argument("--backend", choices=BACKENDS, default="c", help="cuda uses the local GPU")
    score.add_argument("--dates", choices=DATE_ORDERS, help="how 01/02/2027 is read")

    evaluate = commands.add_parser("evaluate", help="measure a model on labelled input")
    evaluate.set_defaults(module="evaluate")
    add = evaluate.add_argument
    add("model", metavar="MODEL")
    add("paths", nargs="*", metavar="PATH", help="in folders called normal and attack; see --label")
    add("--normal", action="extend", nargs="+", default=[], metavar="PATH", help="normal streams")
    add("--attacks", action="extend", nargs="+", default=[], metavar="PATH", help="anomalous ones")
    add("--label", metavar="COL", help="a column that is 0, false or normal on each normal row")
    add("--json", action="store_true", help="print JSON, which `anrad report` takes")
    _add_choices(evaluate)

    report = commands.add_parser("report", help="write one HTML page")
    report.set_defaults(module="report")
    add = report.add_argument
    add("paths", nargs="+", metavar="PATH", help="alert logs, evaluations, a model, input to score")
    add("-o", "--output", default="report.html", metavar="FILE", help="(default: report.html)")
    add("--format", choices=READERS, help="of the input to score")

    inspect = commands.add_parser("inspect", help="show lexicons, links, thresholds and sizes")
    inspect.set_defaults(module="inspection")
    inspect.add_argument("model", metavar="MODEL")
    inspect.add_argument("--json", action="store_true", help="print JSON")

    demo = commands.add_parser("demo", help="learn a small server and explain an intrusion")
    demo.set_defaults(module="demo")

    options = parser.parse_args(argv)
    # Imported late, so that --help does not wait for numpy.
    return run_command(
        parser.prog, lambda: int(import_module(f"anrad.workbench.{options.module}").run(options))
    )


def _add_choices(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--detector",
        choices=[own.value for own in Detection],
        default=Detection.COMBINED,
        help="confabulation judges the order of frames, rsrng a process's mix of calls",
    )
    command.add_argument("--format", choices=READERS, help="do not recognise the format")
