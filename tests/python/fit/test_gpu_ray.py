"""Runs on a Ray cluster of one node, which has a real GPU."""

import importlib.util
import os
import subprocess
import sys

import pytest

from gpu_layouts import needs_a_gpu

pytestmark = [
    needs_a_gpu,
    pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed"),
]

PROGRAM = """
import tempfile
from pathlib import Path

from bench.contestants.ray_instance import local_ray

with local_ray(gpus=1), tempfile.TemporaryDirectory() as work:
    import headrace as hr
    import recipes
    from faults import Once

    class OnGpu(recipes.Plain):
        def make_model(self):
            return super().make_model().cuda()

    recipes.write_tables(Path(work))
    for workers in (1, 2):
        result = hr.fit(
            recipes.train,
            config={"recipe": OnGpu, "at": Once(Path(work, f"fault-{workers}"), "reduce", 9)},
            data=recipes.loaders(work),
            workers=workers,
            gpus_per_worker=1 / workers,
            cluster="ray",
        )
        assert result.status["failures"] == 1
        recipes.assert_exact(result, work)
"""


def test_training_on_a_clusters_gpu_recovers_exactly():
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", PROGRAM], check=True, env=environment, timeout=120)
