"""It ends every agent, so its name puts it after the tests that want them warm."""

import ray

import headrace as hr


def test_ray_can_be_shut_down_right_after_a_run_and_started_again():
    for _ in range(2):
        assert hr.fit(lambda ctx: ctx.world_size, cluster="ray").value == 1
        ray.shutdown()
    ray.init(logging_level="ERROR")
