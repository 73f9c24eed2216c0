"""A Ray instance of this process's own, which talks to nothing but loopback."""

import contextlib
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Otherwise Ray binds the machine's outward address.
    "RAY_USAGE_STATS_ENABLED": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
}


@contextlib.contextmanager
def local_ray(gpus: int = 0) -> Iterator[float]:
    """Enter it before importing Ray, which reads some of its settings on import.

    It gives the seconds that `ray.init` took.
    """
    assert "ray" not in sys.modules
    with tempfile.TemporaryDirectory(prefix="ray") as home:
        # Unless its home holds this file, Ray asks the clouds' metadata addresses where it runs,
        # even with the dashboard and usage statistics turned off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}\n")
        os.environ.update(_ENVIRONMENT, HOME=home)
        import ray

        start = time.perf_counter()
        ray.init(
            address="local",
            num_cpus=len(os.sched_getaffinity(0)),
            num_gpus=gpus,
            resources={"TPU": 0},  # Describing a TPU also takes a metadata request.
            include_dashboard=False,
            _temp_dir=home,
        )
        try:
            yield time.perf_counter() - start
        finally:
            ray.shutdown()
