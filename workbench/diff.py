"""anrad diff: what a model newly allows, and what it no longer does."""

import argparse

from anrad.compiler.changes import differences
from anrad.model_format.errors import AnradError, printable, tell
from anrad.model_format.storage import load


def run(options: argparse.Namespace) -> int:
    """Exit as diff does: 0 for the same model, 1 for another, 2 for trouble."""
    try:
        old, new = (load(path, training=False) for path in (options.old, options.new))
    except (AnradError, OSError) as error:
        tell(f"anrad: {error}")
        return 2
    if old.digest == new.digest:
        return 0
    lines = [f"--- {options.old} {old.digest[:12]}", f"+++ {options.new} {new.digest[:12]}"]
    lists = differences(old.model, new.model)
    for title, entries in lists.items():
        lines += ["", f"{title}:", *entries]
    lines += ["", "only what cannot be listed differs, such as weights and ranges"] * (not lists)
    print("\n".join(map(printable, lines)))
    return 1
