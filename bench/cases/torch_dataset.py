"""A PyTorch dataset under `hr.Loader` and under the DataLoader, from costly samples to cheap."""

from pathlib import Path

from bench import fashion_files
from bench.case import Case, Contestant, Speedup
from bench.inputs import Inputs, kept


def photos(inputs: Inputs) -> Case:
    made = inputs.photos(64 if inputs.quick else 2_000)
    work = f"An ImageFolder of {made.origin}, with torchvision's training transform"
    return _case(inputs, "photos", made.folder, made.count, work)


def pillow(inputs: Inputs) -> Case:
    rows, folder, origin = _fashion(inputs)
    return _case(inputs, "pillow", folder, rows, f"{origin} through Pillow and ToTensor")


def tensors(inputs: Inputs) -> Case:
    rows, folder, origin = _fashion(inputs)
    work = f"A TensorDataset of {origin}, whose samples cost less than sending them"
    return _case(inputs, "tensors", folder, rows, work)


def hdf5(inputs: Inputs) -> Case:
    rows, source, origin = _fashion(inputs)
    folder = kept(inputs.work_dir / f"hdf5-of-{source.name}", lambda to: _write_hdf5(source, to))
    return _case(inputs, "hdf5", folder, rows, f"{origin} in an HDF5 file, read row by row")


def _case(inputs: Inputs, kind: str, folder: Path, rows: int, work: str) -> Case:
    epochs = {"photos": 1, "pillow": 2}.get(kind, 5)
    given = {"folder": str(folder), "kind": kind, "epochs": 1 if inputs.quick else epochs}
    cores = inputs.cores
    pairs = [(cores, 2), (0, 2), (cores, 8), (max(cores - 1, 1), 8), (cores + 1, 4)]
    settings = [{"workers": w, "prefetch": p} for w, p in pairs[: 1 if inputs.quick else None]]
    headrace = Contestant("Headrace", "wrapped_loaders.headrace", given)
    usual = Contestant("DataLoader", "wrapped_loaders.data_loader", given, settings)
    others = [
        Contestant(
            "Ray Data",
            "wrapped_loaders.ray_data",
            given,
            [{"task_batches": 4 if kind == "photos" else 128}],
            only_once=True,
        )
    ]
    if kind != "hdf5":
        name = "Hugging Face datasets with a DataLoader"
        others.append(
            Contestant(name, "wrapped_loaders.hugging_face", given, settings[:3], only_once=True)
        )
    return Case(
        work=f"{work}: {rows:,} samples in a new order each epoch, after one epoch that is not "
        "timed. The DataLoader has the best of several numbers of workers, none included.",
        unit="samples",
        rows_per_epoch=rows,
        contestants=[headrace, usual, *others],
        targets=[Speedup(headrace, usual, 1)],
    )


def _fashion(inputs: Inputs) -> tuple[int, Path, str]:
    rows = 6_000 if inputs.quick else 60_000
    origin = "Fashion-MNIST" if fashion_files.is_installed() else "noise in Fashion-MNIST's shape"
    return rows, inputs.fashion_mnist(rows), origin


def _write_hdf5(source: Path, folder: Path) -> None:
    import h5py

    from bench.contestants.wrapped_work import HDF5_FILE, fashion_arrays

    folder.mkdir()
    with h5py.File(folder / HDF5_FILE, "w") as file:
        file["image"], file["label"] = fashion_arrays(source)
