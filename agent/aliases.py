"""Gives one name to the paths of a program that carry a version."""

import re
from collections.abc import Mapping
from functools import lru_cache

from anrad.model_format.frames import Batch, Sighting, executable_of


class Aliases:
    """A star in a pattern is any text but a slash, so that it cannot reach into other folders."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self._patterns = [
            (re.compile("[^/]*".join(map(re.escape, pattern.split("*")))), name)
            for pattern, name in aliases.items()
        ]
        self._name = lru_cache(1024)(self._look_up)

    def apply(self, batch: Batch) -> Batch:
        if not self._patterns:
            return batch
        context = batch.context._replace(names=[self._name(name) for name in batch.context.names])
        return batch._replace(context=context, sightings=list(map(self._renamed, batch.sightings)))

    def _renamed(self, sighting: Sighting) -> Sighting:
        process = sighting.process
        program, parent = self._name(process.program), self._name(process.parent_program)
        return sighting._replace(process=process._replace(program=program, parent_program=parent))

    def _look_up(self, program: str) -> str:
        path = executable_of(program)
        names = (name for pattern, name in self._patterns if pattern.fullmatch(path))
        return next(names, path) + program.removeprefix(path)
