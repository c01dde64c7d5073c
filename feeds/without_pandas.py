"""Arrow imports pandas wherever that is installed, for 0.12 s and 50 MB. No feed needs it."""

import sys

import pyarrow as pa


class _Refusal:
    def find_spec(self, name: str, *_where: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def keep_arrow_from_pandas() -> None:
    """Arrow looks once, and remembers. Anything else may still import it."""
    sys.meta_path.insert(0, refusal := _Refusal())
    try:
        pa.array([])
    finally:
        sys.meta_path.remove(refusal)
