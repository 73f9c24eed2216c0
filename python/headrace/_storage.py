"""Passes `storage_options` to the native module, and ends its use of S3 before pyarrow's."""

import atexit
import datetime
import json
import numbers
import os
from collections.abc import Mapping
from typing import Any

import pyarrow.fs

from headrace import _native
from headrace.errors import ArgumentError

StorageOptions = Mapping[str, Any]

# The keys under which s3fs and Hugging Face's datasets nest further settings.
_GROUPS = ("client_kwargs", "config_kwargs", "s3", "hf")

# The keys under which a Google service account's key may come as a dict, or as JSON on many lines.
_ACCOUNTS = ("token", "service_account", "service_account_key", "google_service_account_key")


def flatten_options(options: Any, name: str = "storage_options") -> list[tuple[str, str]]:
    """Flattens `options` into pairs of strings. No error quotes a value, which may be a secret."""
    if options is None:
        return []
    if not isinstance(options, Mapping):
        raise ArgumentError(f"{name} must be a dict, not a {type(options).__name__}")
    flat = []
    for key, value in options.items():
        if not isinstance(key, str) or not key.isprintable():
            raise ArgumentError(f"the keys of {name} must be names")
        if key in _GROUPS:
            flat += flatten_options(value, key)
        elif key == "headers" and isinstance(value, Mapping):
            flat += [(key, _text(f"'{key}' in {name}", f"{it}: {value[it]}")) for it in value]
        elif key in _ACCOUNTS and isinstance(value, Mapping):
            flat.append((key, json.dumps(dict(value), default=str)))
        elif key in _ACCOUNTS and isinstance(value, str) and value.lstrip().startswith("{"):
            flat.append((key, value.strip()))
        elif value is not None:
            flat.append((key, _text(f"'{key}' in {name}", value)))
    return flat


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str | numbers.Real | os.PathLike | datetime.datetime):
        kind = type(value).__name__
        raise ArgumentError(f"{name} must be a string, number or bool, not a {kind}")
    if not str(value).isprintable():
        raise ArgumentError(f"{name} holds a line end or another unprintable character; remove it")
    return str(value)


def _leave_s3_to_the_parent() -> None:
    """A build in a checkout shares Arrow, and so the AWS SDK, with pyarrow."""
    if _native.s3_is_inherited():
        atexit.unregister(pyarrow.fs.ensure_s3_finalized)


os.register_at_fork(after_in_child=_leave_s3_to_the_parent)
atexit.register(_native.close_s3)  # Registered after pyarrow's handler, so it runs first.
