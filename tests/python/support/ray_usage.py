"""What Ray counts as taken."""

import ray


def taken_cpus():
    return ray.cluster_resources()["CPU"] - ray.available_resources().get("CPU", 0)
