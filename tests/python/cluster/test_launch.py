"""What a run needs of a cluster, and where its workers go."""

import importlib
import os
import sys
from collections import Counter

import numpy as np
import pytest
import torch
import torch.distributed as dist
from ray.util import placement_group, remove_placement_group

import headrace as hr
from faults import Once
from processes import wait_until
from ray_usage import taken_cpus


def places(ctx):
    total = torch.ones(1)
    dist.all_reduce(total)
    local = int(os.environ["LOCAL_RANK"]), int(os.environ["LOCAL_WORLD_SIZE"])
    return ctx.gather(
        (os.environ["HEADRACE_CACHE_DIR"], *local, total.item(), torch.get_num_threads())
    )


def nodes_of(**options):
    return {cache for cache, *_ in hr.fit(places, cluster="ray", **options).value}


def idle():
    return taken_cpus() == 0


@pytest.mark.parametrize(
    ("placement", "workers", "cpus", "shares"),
    [
        ("pack", 2, 2, [2]),
        ("pack", 3, 2, [1, 2]),
        ("spread", 3, None, [1, 1, 1]),
        ("spread", 4, 0.5, [1, 1, 2]),
    ],
)
def test_workers_are_packed_or_spread_and_know_their_node(
    cluster, placement, workers, cpus, shares
):
    found = hr.fit(
        places, cluster="ray", workers=workers, placement=placement, cpus_per_worker=cpus
    ).value
    by_node = Counter(cache for cache, *_ in found)
    assert sorted(by_node.values()) == shares
    assert by_node.keys() <= {str(node.cache) for node in cluster.nodes}
    threads = max(int(cpus or 1), 1)
    assert sorted(found) == sorted(
        (cache, rank, size, workers, threads)
        for cache, size in by_node.items()
        for rank in range(size)
    )
    wait_until(idle)


def test_a_run_is_packed_right_after_one_that_had_a_part_of_every_node():
    for _ in range(3):
        assert len(nodes_of(workers=3, placement="spread")) == 3
        assert len(nodes_of(workers=2, cpus_per_worker=2)) == 1


def test_a_run_is_packed_on_the_node_that_other_jobs_leave_free(cluster):
    wait_until(idle)
    for free in cluster.nodes[:2]:
        others = [
            placement_group([{"CPU": 1}], bundle_label_selector=[{"ray.io/node-id": node.id}])
            for node in cluster.nodes
            if node is not free
        ]
        try:
            wait_until(lambda: taken_cpus() == 2)
            assert nodes_of(workers=2, cpus_per_worker=2) == {str(free.cache)}
        finally:
            for group in others:
                remove_placement_group(group)
        wait_until(idle)


@pytest.mark.usefixtures("isolated")
def test_modules_that_only_the_driver_has_are_shipped_and_output_comes_back(
    cluster, monkeypatch, capsys
):
    folder = cluster.unshared / "project"
    (folder / "nets").mkdir(parents=True)
    (folder / "nets" / "__init__.py").write_text("")
    (folder / "nets" / "lazy.py").write_text("WORD = 'shipped'")
    (folder / "my_training.py").write_text(
        "import os\ndef train(ctx):\n    from nets.lazy import WORD\n"
        "    (batch,) = ctx.data['train']\n"
        "    print(WORD, os.path.exists(ctx.config), *batch['x'])\n"
        "def double(row):\n    return {'x': 2 * row['x']}\n"
    )
    monkeypatch.syspath_prepend(folder)
    module = importlib.import_module("my_training")
    rows = hr.from_numpy({"x": np.arange(2)}).map(module.double, processes=1)
    options = {"cluster": cluster.address, "workers": 2, "placement": "spread"}
    hr.fit(module.train, config=str(folder), data=hr.Loader(rows, batch_size=1), **options)
    del sys.modules["my_training"]
    assert sorted(capsys.readouterr().out.splitlines()) == [
        f"[rank {r}] shipped False {2 * r}" for r in (0, 1)
    ]


@pytest.mark.usefixtures("isolated")
def test_storage_that_the_nodes_do_not_share_fails_at_the_start(cluster, tmp_path):
    with pytest.raises(
        hr.TrainingError, match="node .* does not see the run's folder .*pass storage= an s3://"
    ):
        hr.fit(
            lambda _: (tmp_path / "ran").touch(), cluster="ray", storage=cluster.unshared / "run"
        )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("start", "module", "lack"),
    [
        (hr.fit, "raise ImportError('No module named headrace')", "cannot import Headrace"),
        (lambda *a, **k: hr.tune(*a, space={}, metric="x", **k), "import os; os._exit(4)", "loses"),
    ],
    ids=["missing", "crashing"],
)
def test_a_node_without_headrace_fails_the_start(
    cluster, disposable, tmp_path, start, module, lack
):
    (tmp_path / "headrace.py").write_text(module)
    node = disposable(cluster.add_node(cpus=8, environment={"PYTHONPATH": str(tmp_path)}))
    with pytest.raises(hr.TrainingError, match=f"node {node.address} {lack}.*Install Headrace"):
        start(places, cluster="ray", cpus_per_worker=8)


def test_each_worker_reserves_its_share_of_a_gpu_and_of_the_cpus(cluster, disposable, tmp_path):
    # The node's GPUs exist only for Ray, so the worker gets no further than choosing its own.
    class NoteDevice:
        def __reduce__(self):
            program = (
                "import os, time, torch\n"
                "def note(device):\n"
                "    visible = os.environ['CUDA_VISIBLE_DEVICES']\n"
                "    name = f'{device.index} of {visible}-{os.getpid()}.gpu'\n"
                f"    open('{tmp_path}/' + name, 'w')\n"
                "    time.sleep(60)\n"
                "torch.cuda.set_device = note"
            )
            return exec, (program, {})

    def noted():
        return sorted(path.name.split("-")[0] for path in tmp_path.glob("*.gpu"))

    disposable(cluster.add_node(cpus=8, gpus=2))
    job = hr.start(places, config=NoteDevice(), cluster="ray", workers=(4, 5), gpus_per_worker=0.5)
    try:
        wait_until(lambda: len(noted()) == 4, seconds=90)
        assert noted() in [[f"{i} of {both}" for i in (0, 0, 1, 1)] for both in ("0,1", "1,0")]
        wait_until(lambda: cluster.pending_demand() == [{"CPU": 2, "GPU": 0.5}])
    finally:
        job.stop()
        job.wait()


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("ray://head:10001", "Ray Client"),
        ("10.9.9.9:1", "connected to Ray at .* already"),
        (3, "must be a string"),
    ],
)
def test_a_wrong_address_is_named(address, message):
    with pytest.raises(hr.ArgumentError, match=message):
        hr.fit(places, cluster=address)


def test_state_crosses_machines_only_to_the_ranks_that_lack_it(cluster, tmp_path):
    def train(ctx):
        from headrace.train._torch.control_group import ControlGroup

        if not hasattr(ControlGroup, "sent"):
            ControlGroup.sent, plain = [], ControlGroup.broadcast

            def noted(group, ranks, buffers):
                ControlGroup.sent.append(ranks)
                plain(group, ranks, buffers)

            ControlGroup.broadcast = noted
        torch.manual_seed(ctx.rank)
        state = [torch.rand(2**16) for _ in range(20)]
        ctx.attach(state=state)
        ctx.sum(0)
        Once(tmp_path / "once", "start", 0, rank=1)(ctx, "start")
        return ControlGroup.sent, ctx.gather(torch.cat(state))

    sent, states = hr.fit(train, cluster="ray", workers=3, placement="spread").value
    assert sent == [[1, 2], [2]]
    generator = torch.Generator().manual_seed(0)
    expected = torch.cat([torch.rand(2**16, generator=generator) for _ in range(20)])
    torch.testing.assert_close(states, [expected] * 3, rtol=0, atol=0)
