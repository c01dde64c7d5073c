"""Opens the formats of earlier releases."""

from typing import Any


def migrate_chunk(header: Any) -> Any:
    """Format 1 had another name for row groups. A recording that has been continued has both."""
    if isinstance(header, dict) and "sheets" in header:
        header["row_groups"] = header.pop("sheets")
    return header
