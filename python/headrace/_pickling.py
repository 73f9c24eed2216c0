"""Pickles the user's functions by value, for other processes of the same Python."""

import io
import marshal
import types
from typing import Any

import cloudpickle

# Later versions of marshal write equal code differently, by its objects' reference counts.
_MARSHAL_VERSION = 2


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    leases: list[object] | None = None

    def reducer_override(self, value: Any) -> Any:
        # From 3.1.3 on, cloudpickle drops the file's name, and with it a traceback's lines.
        if isinstance(value, types.CodeType):
            return marshal.loads, (marshal.dumps(value, _MARSHAL_VERSION),)
        if self.leases is not None and hasattr(type(value), "_reduce_for_host"):
            return value._reduce_for_host(self.leases)
        return super().reducer_override(value)


def dumps(value: Any, leases: list[object] | None = None) -> bytes:
    """With `leases`, the bytes are for this host alone, and open only while that list is held."""
    file = io.BytesIO()
    pickler = _Pickler(file)
    pickler.leases = leases
    pickler.dump(value)
    return file.getvalue()
