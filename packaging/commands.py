"""Each command's script, manual page and shell completion, from its argparse parser."""

import argparse
import sys
from importlib.metadata import distributions
from unittest.mock import patch

import shtab
from argparse_manpage.manpage import Manpage
from staging import PYTHON, SITE, write

_COMPLETIONS = {
    "bash": "bash-completion/completions/{}",
    "zsh": "zsh/vendor-completions/_{}",
    "fish": "fish/vendor_completions.d/{}.fish",
}
_PATHS = "FILE", "FOLDER", "MODEL", "OLD", "NEW", "PATH"
_SEE_ALSO = "The manual is in /usr/share/doc/anrad\\-agent."


def install(agent, feeds, version):
    sys.path.append(str(agent / SITE))
    (anrad,) = distributions(name="anrad", path=[str(agent / SITE)])
    for entry in anrad.entry_points.select(group="console_scripts"):
        usr = (feeds if entry.name == "anrad-compile" else agent) / "usr"
        script = f"from {entry.module} import {entry.attr}\n\nraise SystemExit({entry.attr}())\n"
        write(usr / "bin" / entry.name, f"#!/{PYTHON} -I\n{script}")
        parser = _parser_of(entry.load())
        parser.man_short_description = parser.description.rstrip(".")
        page = Manpage(parser)
        page.source, page.manual = f"anrad {version}", "anrad"
        page.add_section("see also", "=", _SEE_ALSO)
        text = str(page).replace("\n'", "\n\\&'")  # or roff takes the line for a request
        write(usr / f"share/man/man1/{entry.name}.1", text)
        _complete_paths(parser)
        for shell, path in _COMPLETIONS.items():
            write(usr / "share" / path.format(entry.name), shtab.complete(parser, shell))


class _AboutToParseError(Exception):
    pass


def _parser_of(main):
    """A command builds its parser as it starts, so stop it there."""

    def stop(parser, *_):
        raise _AboutToParseError(parser)

    with patch.multiple(argparse.ArgumentParser, parse_args=stop, parse_intermixed_args=stop):
        try:
            main([])
        except _AboutToParseError as stopped:
            return stopped.args[0]
    sys.exit(f"{main.__module__} parsed no arguments")


def _complete_paths(parser):
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                _complete_paths(command)
        elif action.metavar in _PATHS:
            action.complete = shtab.FILE
