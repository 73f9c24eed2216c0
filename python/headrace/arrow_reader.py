"""Opens Arrow's own files as datasets."""

from collections.abc import Iterable

from headrace._arguments import Path
from headrace._storage import StorageOptions
from headrace.dataset import Dataset
from headrace.readers import _columns, _options, _paths, _read


def read_arrow(
    paths: Path | Iterable[Path],
    *,
    columns: Iterable[str] | None = None,
    union_by_name: bool = False,
    nested: bool = False,
    storage_options: StorageOptions | None = None,
) -> Dataset:
    """Opens Arrow IPC files and streams, Feather files, or a Hugging Face `save_to_disk` folder.

    Paths, arguments, columns and nulls are as for `read_parquet`. Local files that are not
    compressed are mapped and read in place, so they must not be written while a loader runs.
    """
    options = _options(
        storage_options,
        columns=_columns(columns),
        union_by_name=bool(union_by_name),
        nested=bool(nested),
    )
    return _read("ReadArrow", paths=_paths(paths), options=options)
