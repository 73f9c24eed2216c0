"""Tells a program that hands a loader to Accelerate, which expects a DataLoader of all rows."""

import sys
import traceback
import warnings
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headrace.loader import Loader

_SHARDERS = {"DataLoaderDispatcher", "IterableDatasetShard"}


def warn_if_sharded_again(loader: "Loader") -> None:
    """Accelerate divides an IterableDataset among the processes, even if it is one's own slice."""
    if "accelerate" not in sys.modules or loader._slices == 1:
        return
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if (
            frame.f_globals.get("__name__") == "accelerate.data_loader"
            and type(frame.f_locals.get("self")).__name__ in _SHARDERS
            and sys.modules["accelerate"].PartialState().num_processes > 1
        ):
            warnings.warn(
                f"only 1 in {loader._slices} rows will be used: {loader!r:.200} gives one "
                "process's slice, and Accelerate divides the IterableDataset around it among the "
                "processes again. Give the dataset itself to headrace.huggingface.Trainer. In a "
                "loop of your own, iterate over the Loader, with no wrapper and no prepare",
                stacklevel=3,
            )
            return


def warn_if_prepared() -> None:
    """Called when `isinstance` asks a loader for its class, which is all that `prepare` does."""
    asker = sys._getframe(1).f_back
    if (
        asker is not None
        and asker.f_code.co_name == "prepare"
        and asker.f_globals.get("__name__") == "accelerate.accelerator"
    ):
        warnings.warn(
            "accelerator.prepare does nothing to a headrace Loader, which gives this process's "
            "slice already. So save_state will not keep its place, and gather_for_metrics will "
            "hang on uneven slices or count added rows. Leave it out of prepare; make it with "
            "device=accelerator.device and uneven='pad'; call "
            "accelerator.register_for_checkpointing(loader); and gather batch.added along with "
            "your results, to drop those rows. See docs/huggingface.md",
            stacklevel=4,
        )
