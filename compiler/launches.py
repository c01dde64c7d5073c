"""Adds an episode's launches and binaries to a model's lineage."""

from collections.abc import Set

from anrad.model_format.model import Lineage

_FILES_A_PROGRAM = 8  # enough for a fleet that is half-way through an upgrade


def merged_lineage(old: Lineage | None, new: Lineage | None, gone: Set[str]) -> Lineage | None:
    """Forget the programs that are `gone`, and each program's oldest files.

    A model that knows no launches learns none: one episode's would make all others alert.
    """
    if old is None:
        return None
    new = new or Lineage((), ())
    launches = {own for own in (*old.launches, *new.launches) if gone.isdisjoint(own)}
    latest, kept = set(new.binaries), {own.program: 0 for own in old.binaries}
    binaries = [*new.binaries]
    for binary in old.binaries:  # the newest stand first
        kept[binary.program] += binary not in latest
        if binary not in latest and kept[binary.program] < _FILES_A_PROGRAM:
            binaries.append(binary)
    return Lineage(tuple(sorted(launches)), tuple(b for b in binaries if b.program not in gone))
