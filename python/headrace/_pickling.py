"""Pickles the user's functions by value, for other processes of the same Python."""

import io
import marshal
import types
from typing import Any

import cloudpickle

# Later versions of marshal write equal code differently, by its objects' reference counts.
_MARSHAL_VERSION = 2


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # From 3.1.3 on, cloudpickle drops the file's name, and with it a traceback's lines.
        if isinstance(value, types.CodeType):
            return marshal.loads, (marshal.dumps(value, _MARSHAL_VERSION),)
        return super().reducer_override(value)


def dumps(value: Any) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()
