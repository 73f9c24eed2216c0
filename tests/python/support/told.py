"""Collects the warnings that a call gives in this process."""

import warnings


def warnings_of(function, *arguments, **options):
    """Returns the call's result, and the texts of its `UserWarning`s."""
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        result = function(*arguments, **options)
    return result, [str(it.message) for it in told if it.category is UserWarning]
