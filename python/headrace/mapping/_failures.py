"""Sorts and describes the exceptions of a user's function, and warns of its mistakes."""

import itertools
import sys
import traceback
import warnings

from headrace.errors import DataError, Error, IoError

_OWN_FOLDERS = "/headrace/mapping/", "/headrace/samples/", "/headrace/torch_dataset.py"


def may_pass(error: BaseException) -> bool:
    """Whether the row may be fine later. Pillow's OSErrors for bad files have no errno."""
    if isinstance(error, MemoryError | ImportError | ConnectionError | TimeoutError | IoError):
        return True
    if isinstance(error, OSError) and error.errno is not None:
        return True
    cause = error.__cause__ or error.__context__
    return cause is not None and may_pass(cause)


def as_error(error: Exception, function: str = "mapped function") -> Error:
    kind = IoError if isinstance(error, OSError) and may_pass(error) else DataError
    return kind(f"the {function} failed: {describe(error)}")


def warn(text: str) -> None:
    """The warning names the line that called into Headrace."""
    packages = (
        frame.f_globals.get("__package__") or ""
        for frame, _ in traceback.walk_stack(sys._getframe())
    )
    ours = itertools.takewhile(lambda name: name.partition(".")[0] == "headrace", packages)
    warnings.warn(text, stacklevel=len(list(ours)) + 1)


def describe(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if not any(it in frame.filename for it in _OWN_FOLDERS)]
    shown = own[:1] + own[1:][-1:]
    places = ", ".join(f"line {f.lineno} of {f.filename}, in {f.name}" for f in shown)
    # The name of a notebook's cell would not tell the user where to look.
    if shown and shown[-1].line:
        places += f": {shown[-1].line}"
    text = f"{type(error).__qualname__}: {error}" + (f" ({places})" if places else "")
    return text.encode(errors="backslashreplace").decode()
