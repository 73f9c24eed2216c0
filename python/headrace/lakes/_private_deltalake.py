"""Every use of a private interface of `deltalake`."""

from typing import Any


def storage_options_of(table: Any) -> dict[str, str]:
    """The options that a `DeltaTable` was opened with. It has no public way to give them back."""
    return dict(table._storage_options or {})
