"""The cases by name. To add one, write a function from Inputs to a Case, and list it here."""

from collections.abc import Callable

from bench.case import Case
from bench.cases import photos, table
from bench.inputs import Inputs

CASES: dict[str, Callable[[Inputs], Case]] = {
    "table-first-epoch": table.first_epoch,
    "table-later-epochs": table.later_epochs,
    "photos": photos.training_transform,
}
