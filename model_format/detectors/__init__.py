"""The registry of detectors. See docs/architecture.md.

Each has a module here, with the `Section` that scoring loads, the `State` that updates need, and
`validate` and `validate_state` for them. The compiler and the runtime have a package of its name.
"""

from importlib import import_module
from typing import Any

# They score in this order.
DETECTORS = ("confabulation", "rsrng", "gauge", "envelope", "lineage", "effects")


def format_of(detector: str) -> Any:
    return import_module(f"{__name__}.{detector}")
