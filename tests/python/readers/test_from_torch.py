"""from_torch, against PyTorch's DataLoader."""

import collections
import dataclasses
import pickle
import random
import sqlite3
import threading
from collections.abc import Mapping

import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader, IterableDataset, Subset, TensorDataset
from torchvision import tv_tensors

import headrace as hr

ROWS = 22
Pair = collections.namedtuple("Pair", "x name")


@dataclasses.dataclass
class Record:
    index: int
    values: torch.Tensor


def samples(make, rows=ROWS):
    """The class is local, so that it travels by value."""

    class Samples:
        def __len__(self):
            return rows

        def __getitem__(self, index):
            return make(index)

    return Samples()


def here(make, collate_fn=None, rows=ROWS):
    return hr.from_torch(samples(make, rows), collate_fn, processes=0)


def assert_same(ours, theirs):
    assert type(ours) is type(theirs)
    if isinstance(theirs, torch.Tensor):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
        assert vars(ours) == vars(theirs)
    elif isinstance(theirs, np.ndarray):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    elif isinstance(theirs, Mapping):
        assert list(ours) == list(theirs)
        assert_same(list(ours.values()), list(theirs.values()))
    elif isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif dataclasses.is_dataclass(theirs):
        assert_same(vars(ours), vars(theirs))
    else:
        assert ours == theirs


def detection(i):
    boxes = tv_tensors.BoundingBoxes(torch.ones(i % 3, 4), format="XYWH", canvas_size=(9, i + 1))
    return tv_tensors.Image(torch.ones(3, 2, 2)), {"boxes": boxes, "id": i}


COLLATED = {
    "tensor": lambda i: torch.full((2, 3), i).T,
    "scalars": lambda i: (i, i / 3, i % 2 == 0, np.float32(i), np.uint8(i), torch.tensor(i)),
    "texts": lambda i: (np.full(2, i, np.int16), str(i), {"name": str(i), "raw": b"x"}),
    "named": lambda i: Pair([i, np.array(0.5)], str(i)),
    "mapping": lambda i: collections.OrderedDict(b=i, a=torch.ones(2)),
    "tokens": lambda i: {"ids": list(range(i, i + 20)), "none": ()},
    "odd dtypes": lambda i: (i, torch.tensor([i]).bfloat16(), torch.tensor([1j]), torch.ones(0)),
    "tv_tensors": lambda i: (tv_tensors.Image(torch.full((1, 2, 2), i)), i),
    "a shape for each batch": lambda i: (torch.ones(1 + (i // 4 == 3)), str(i)),
    "a late float": lambda i: (0.5 if i == 13 else i, torch.tensor(0.5 if i == 21 else i)),
}
ANY = {
    "pillow": lambda i: (Image.new("L", (i + 1, 2), i), i),
    "detection": detection,
    "objects": lambda i: Record(i, torch.arange(i)),
    "a late None": lambda i: None if i == 7 else (torch.ones(2), i),
}


@pytest.mark.parametrize("name", COLLATED)
def test_batches_are_those_of_default_collate(name):
    expected = list(DataLoader(samples(COLLATED[name]), batch_size=4))
    assert_same(list(hr.Loader(here(COLLATED[name]), batch_size=4)), expected)


@pytest.mark.parametrize("name", COLLATED | ANY)
def test_collate_fn_gets_the_samples_themselves(name):
    make = (COLLATED | ANY)[name]
    dataset = here(make, list)
    expected = [make(i) for i in range(ROWS)]
    assert_same([it for batch in hr.Loader(dataset, batch_size=5) for it in batch], expected)
    assert_same(
        [dataset[7], list(dataset), dataset.head(2)["sample"]], [make(7), expected, expected[:2]]
    )


def test_samples_that_cannot_be_stacked_name_collate_fn():
    with pytest.raises(hr.DataError, match=r"samples 0, 1, 2: stack expects.*collate_fn="):
        next(iter(hr.Loader(here(torch.ones), batch_size=3)))


def draws(dataset, batch_size=5, **options):
    loader = hr.Loader(dataset, batch_size=batch_size, **options)
    return {i: x for batch in loader for i, x in zip(*(it.tolist() for it in batch), strict=True)}


@pytest.mark.parametrize(
    "draw",
    [
        lambda i: random.random() + np.random.rand() + torch.rand(()).item(),
        lambda i: random.random() if i in (7, 19) else 0.0,
        lambda i: np.random.randn() if i in (7, 19) else 0.0,
        lambda i: torch.rand(()).item() if i in (7, 19) else 0.0,
        lambda i: np.random.default_rng(torch.initial_seed()).random(),
    ],
)
def test_a_sample_draws_as_a_row_of_map_does(draw):
    """A map seeds every generator for every row. The Subset has `__getitems__`."""
    rows = hr.from_numpy(i=range(ROWS)).map(lambda row: {"x": draw(row["i"])}, processes=0)
    expected = dict(enumerate(next(iter(hr.Loader(rows, batch_size=ROWS)))["x"].tolist()))

    def wrapped():
        subset = Subset(samples(lambda i: (i, draw(i))), range(ROWS))
        return hr.from_torch(subset, processes=0)

    assert draws(wrapped()) == draws(wrapped(), 3, shuffle=True) == expected
    halves = [draws(wrapped(), rank=rank, world_size=2) for rank in (0, 1)]
    assert halves[0] | halves[1] == expected
    assert draws(wrapped(), seed=1)[7] != expected[7]


def test_the_callers_generators_are_left_alone():
    torch.manual_seed(0)
    state = torch.get_rng_state()
    with hr.Loader(here(lambda i: torch.rand(2)), batch_size=4, epochs=1) as loader:
        assert len(list(loader)) == 6
    assert torch.equal(torch.get_rng_state(), state)


def test_a_generator_of_the_datasets_own_gets_a_warning():
    generator = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="random generator of its own"):
        here(lambda i: generator.random())


def test_getitems_serves_only_if_it_gives_the_same_samples():
    class Batched(list):
        calls = 0
        offset = 0

        def __getitems__(self, indices):
            self.calls += 1
            return [self[i] + self.offset for i in indices]

    dataset = Batched(range(8))
    assert next(iter(hr.Loader(hr.from_torch(dataset, processes=0), batch_size=8))).sum() == 28
    assert dataset.calls > 0
    dataset.offset = 1
    with pytest.warns(UserWarning, match="__getitems__ does not return"):
        wrapped = hr.from_torch(dataset, processes=0)
    assert next(iter(hr.Loader(wrapped, batch_size=8))).sum() == 28


def test_a_loader_resumes_and_its_cursor_knows_the_samples():
    def loader(dataset):
        return hr.Loader(hr.from_torch(dataset, processes=0), batch_size=4, shuffle=True)

    def listing(folder, names):
        dataset = samples(int)
        dataset.files = [f"{folder}/{name}.jpg" for name in names]
        return dataset

    whole, first = (loader(listing("/a", range(ROWS))) for _ in range(2))
    next(iter(first))
    moved = loader(listing("/b", range(ROWS)))
    moved.load_state_dict(first.state_dict())
    assert_same(list(moved), list(whole)[1:])
    for one, other in [
        (listing("/a", range(ROWS)), listing("/a", reversed(range(ROWS)))),
        (Subset(samples(int), [1, 2]), Subset(samples(int), [1, 3])),
        (TensorDataset(torch.tensor([1, 2])), TensorDataset(torch.tensor([2, 1]))),
    ]:
        with pytest.raises(hr.CursorError, match="fingerprint"):
            loader(other).load_state_dict(loader(one).state_dict())


def test_a_sample_that_fails_is_named_and_can_be_skipped():
    dataset = here(lambda i: (i + 0 // (i % 11), str(i)))
    with pytest.raises(hr.DataError, match="sample 0 of Samples: ZeroDivisionError.*test_from"):
        list(hr.Loader(dataset, batch_size=4))
    with pytest.warns(UserWarning, match="skipped row"):
        batches = list(hr.Loader(dataset, batch_size=1, on_error="skip"))
    assert [name for _, names in batches for name in names] == [
        str(i) for i in range(ROWS) if i % 11
    ]


@pytest.mark.parametrize(
    ("collate_fn", "expected"),
    [
        (None, [torch.ones(0, 3), ()]),
        (lambda batch: tuple(zip(*batch, strict=True)), ((), ())),
        (
            lambda batch: Record(len(batch), pad_sequence([x for x, _ in batch])),
            Record(0, torch.ones(3, 0)),
        ),
    ],
)
def test_an_empty_slice_has_the_form_of_a_batch(collate_fn, expected):
    dataset = here(lambda i: (torch.ones(3), "name"), collate_fn, rows=1)
    batches = [list(hr.Loader(dataset, batch_size=1, rank=r, world_size=2)) for r in (0, 1)]
    assert_same(batches[1], [expected])


@pytest.mark.parametrize("collate_fn", [None, lambda batch: [*batch[0], Record(0, batch[0][0])]])
def test_tensors_go_to_the_device(collate_fn):
    dataset = here(lambda i: (torch.ones(2), {"half": torch.ones(2).bfloat16()}), collate_fn)
    batch = next(iter(hr.Loader(dataset, batch_size=4, device="meta")))
    tensors = [batch[0], batch[1]["half"], *(record.values for record in batch[2:])]
    assert all(tensor.is_meta for tensor in tensors)


def test_numpy_output_and_the_loaders_collate():
    loader = hr.Loader(here(lambda i: (i, "a")), batch_size=2, output="numpy", collate=tuple)
    assert_same(next(iter(loader)), (np.arange(2), ("a", "a")))


def test_verbs_that_choose_rows_keep_the_samples():
    calls = []
    dataset = here(lambda i: calls.append(i) or (torch.full((2,), i), i))

    def labels(rows):
        return [i for batch in hr.Loader(rows, batch_size=1) for i in batch[1].tolist()]

    train, test = dataset.split([0.5, 0.5])
    assert sorted(labels(hr.concat([train, test]))) == list(range(ROWS))
    assert labels(dataset.limit(2).repeat(2)) == [0, 1, 0, 1]
    assert labels(dataset.filter(lambda sample: sample[1] > 19, processes=0)) == [20, 21]
    other_shape = here(lambda i: (torch.ones(3), -1), rows=1)
    joined = hr.concat([here(torch.ones, rows=4).limit(1), other_shape])
    assert_same(list(joined), [torch.ones(0), (torch.ones(3), -1)])
    columns = dataset.map(lambda sample: {"y": sample[0].sum()}, processes=0)
    assert columns.head(3)["y"].tolist() == [0, 2, 4]
    with pytest.raises(hr.ArgumentError, match="no columns"):
        dataset.select("x")
    with pytest.raises(hr.ArgumentError, match="cannot join the samples"):
        hr.concat([dataset, columns])
    calls.clear()
    cached = here(lambda i: calls.append(-i) or (0, i)).cache()
    assert labels(cached) == labels(cached) == list(range(ROWS))
    assert calls.count(-7) == 1


class Stream(IterableDataset):
    def __iter__(self):
        yield 1

    def __len__(self):
        return 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (Stream(), "IterableDataset.*cannot give sample i"),
        (DataLoader([1]), "pass its .dataset"),
        ("data/train", "use a reader"),
        ({"x": np.ones(2)}, "from_numpy"),
        (object(), "needs __len__ and __getitem__"),
    ],
)
def test_what_has_no_indexed_samples_is_refused(given, message):
    for wrap in (hr.from_torch, hr.Loader):
        with pytest.raises(hr.ArgumentError, match=message):
            wrap(given)


def test_what_cannot_travel_is_named():
    dataset = samples(int)
    dataset.stream = (i for i in range(3))
    with pytest.raises(hr.ArgumentError, match="attribute 'stream'.*processes=0"):
        hr.from_torch(dataset)


@pytest.mark.parametrize("travels", [True, False])
def test_samples_keep_their_class_and_leave_it_untouched(travels):
    class Local:
        def method(self):
            pass

    method = Local.method
    dataset = samples(lambda _: Local())
    dataset.stream = None if travels else (i for i in range(3))
    assert type(hr.from_torch(dataset, processes=0)[1]) is Local
    assert Local.method is method


def test_open_files_and_local_classes_reach_other_processes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["x"] = np.arange(ROWS)
    np.save(tmp_path / "a.npy", np.arange(10**5))
    (tmp_path / "a.bin").write_bytes(bytes(range(ROWS)))
    with sqlite3.connect(tmp_path / "a.db") as connection:
        connection.execute("create table t as select 7 as n")
    Point = collections.namedtuple("Point", "hdf5 mapped byte selected")

    class Files:
        def __init__(self, file):
            self.hdf5 = h5py.File(tmp_path / "a.h5")["x"]
            self.mapped = np.load(tmp_path / "a.npy", mmap_mode="r")[5::2]
            self.file, self.connection, self.lock = file, connection, threading.Lock()

        def __len__(self):
            return ROWS

        def __getitem__(self, i):
            with self.lock:
                self.file.seek(i)
                selected = self.connection.execute("select n + ? from t", [i]).fetchone()[0]
                return Point(self.hdf5[i], self.mapped[i], self.file.read(1), selected)

    with (tmp_path / "a.bin").open("rb") as file:
        expected = list(DataLoader(Files(file), batch_size=8))
        loader = hr.Loader(Files(file), batch_size=8, threads=1)
    connection.close()
    pickled = pickle.dumps(loader)
    assert len(pickled) < 10**5
    assert_same(list(pickle.loads(pickled)), expected)


def test_fit_trains_on_it_as_plain_pytorch_does():
    """The last step has one row, so the second worker gets an empty slice."""
    x = torch.linspace(0, 1, 18, dtype=torch.float64).view(9, 2)
    rows = TensorDataset(x, x.sum(1, keepdim=True))

    def build():
        torch.manual_seed(0)
        model = torch.nn.Linear(2, 1).double()
        return model, torch.optim.SGD(model.parameters(), lr=0.1)

    def train(ctx):
        model, optimizer = build()
        ctx.attach(model=model, optimizer=optimizer)
        for inputs, targets in ctx.batches("train", steps=5):
            torch.nn.functional.mse_loss(model(inputs), targets).backward()
            ctx.step()
        return model.weight.detach(), type(ctx.data["plain"])

    loader = hr.Loader(hr.from_torch(rows, processes=0), global_batch_size=4)
    weight, plain = hr.fit(train, data={"train": loader, "plain": rows}, workers=2).value
    model, optimizer = build()
    for inputs, targets in (list(DataLoader(rows, batch_size=4)) * 2)[:5]:
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
    torch.testing.assert_close(weight, model.weight.detach(), rtol=0, atol=1e-12)
    assert plain is TensorDataset
