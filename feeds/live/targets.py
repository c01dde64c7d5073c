"""What a live feed is asked to watch, and what any live feed offers."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

from anrad.model_format.errors import AnradError

if TYPE_CHECKING:
    from subprocess import Popen

_UNIT_KINDS = (".service", ".scope", ".slice", ".socket", ".mount", ".swap")
_LONGEST_NAME = 126  # the probe reads 127 bytes of a name, so a longer one never matches


class CgroupPattern(NamedTuple):
    """The cgroups anywhere below `folder` whose name is `name`, in which a star is any text."""

    folder: str
    name: str
    through_slices_only: bool

    def matches(self, name: str) -> bool:
        prefix, star, suffix = self.name.partition("*")
        rest = name.removeprefix(prefix)
        return name.startswith(prefix) and (rest.endswith(suffix) if star else not rest)


class Target(NamedTuple):
    label: str
    command: Sequence[str] = ()
    pid: int | None = None
    pattern: CgroupPattern | None = None

    @classmethod
    def of_command(cls, command: Sequence[str]) -> "Target":
        return cls(f"command {command[0]}", command=command)  # its arguments may be secret

    @classmethod
    def of_pid(cls, pid: int) -> "Target":
        if not 0 < pid < 2**31:
            raise AnradError(f"{pid} is not a pid")
        return cls(f"pid {pid}", pid=pid)

    @classmethod
    def of_unit(cls, unit: str) -> "Target":
        name = unit if unit.endswith(_UNIT_KINDS) else f"{unit}.service"
        if "/" in unit:
            raise AnradError(f"{unit} is not the name of a unit; give a path with --cgroup")
        # Not through other cgroups, where a container may have a unit of the same name.
        return cls(f"unit {name}", pattern=_checked(CgroupPattern("", name, True)))

    @classmethod
    def of_cgroup(cls, path: str) -> "Target":
        inside = path.removeprefix("/sys/fs/cgroup").removeprefix("/unified/")
        *folders, name = [part for part in inside.split("/") if part] or [""]
        folder = "".join(f"/{part}" for part in folders)
        return cls(f"cgroup {path}", pattern=_checked(CgroupPattern(folder, name, False)))


def _checked(pattern: CgroupPattern) -> CgroupPattern:
    if "*" in pattern.folder or pattern.name.count("*") > 1 or not pattern.name:
        raise AnradError(
            f"{pattern.folder}/{pattern.name}: a pattern is a folder and a name with at most one "
            "star, such as /system.slice/docker-*.scope; it matches at any depth below the folder"
        )
    if len(pattern.name.encode(errors="replace")) > _LONGEST_NAME:
        raise AnradError(f"{pattern.name}: longer than {_LONGEST_NAME} bytes; use a star")
    return pattern


class Losses(NamedTuple):
    calls: int = 0
    records: int = 0
    effects: int = 0


class LiveFeed[Piece](Protocol):
    name: str

    @property
    def child(self) -> "Popen[bytes] | None": ...

    def start(self) -> None:
        """Start the command, if there is one, and tracing."""

    def close(self) -> None: ...

    def fileno(self) -> int:
        """Give a descriptor that is readable when `read` should not wait for its turn."""

    def read(self, *, sweep: bool) -> Iterator[Piece]:
        """Yield a bounded amount of what is waiting; with `sweep`, the very latest calls too."""

    def finish(self) -> Iterator[Piece]:
        """Yield what is left, and end every stream."""

    def is_over(self) -> bool: ...

    def losses(self) -> Losses: ...

    def matching(self) -> dict[str, bool]:
        """Say for each target whether any process matches it now."""
