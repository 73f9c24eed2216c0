"""Starts training runs."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from headrace import _native
from headrace.train import _config, _options
from headrace.train._fork_server import shared_server
from headrace.train._notices import Listener
from headrace.train._program import Data, Packer
from headrace.train.context import Context
from headrace.train.job import Job, Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


def fit(
    train: Callable[[Context], Any],
    *,
    config: Any = None,
    data: Data | Callable[[Any], Data] = None,
    **options: "Unpack[_options.Options]",
) -> Result:
    """Runs `train(ctx)` on each of several workers, through their failures, and waits for the end.

    Args:
        config: Becomes `ctx.config`. By default an empty dict. If it differs from that of
            the run in `storage`, a warning names the keys, and the new values take effect.
        data: Loaders by name, or a function of the config that each worker calls once to make them.
        workers: A number, or (min, max) for a job that shrinks and grows. By default 1.
            With 0 the function runs on the calling thread, for a debugger: nothing is pickled,
            no timeout applies, and its exception is raised here without a retry.
        capacity: The workers allowed at the start. By default as many as fit.
        use_gpu: Gives each worker a GPU of its own.
        gpus_per_worker: A fraction, such as 0.25, lets several workers or trials share a GPU. It
            does not limit their memory. It implies `use_gpu`, unless that is False. By default 1.
        cpus_per_worker: May be a fraction. By default the usable CPUs are divided among workers.
        cluster: "ray", or a Ray address, to run there and not on this machine. Each worker then
            reserves `cpus_per_worker`, by default one, and all nodes must share `storage`.
        placement: "pack" (the default) or "spread", over a cluster's nodes.
        backend: What carries gradients: "shared_memory", "gloo" or "nccl". By default NCCL for
            GPUs, or Gloo if two workers of the run can get the same GPU. For CPUs, shared memory
            within a machine and Gloo between several.
        shard_size: The workers of one replica of a sharded model. Workers come and go in groups of
            this size. By default all workers make one replica.
        shard_copies: With 1, the default, a shard that no other replica has is copied to a
            neighbour's memory at every step. With 0, its loss costs the steps since a checkpoint.
        ranks_per_slice: The consecutive ranks that get the same rows, for tensor parallelism. By
            default that of the loaders.
        max_failures: The number of failures that the run recovers from. By default 3.
        heartbeat_timeout: Seconds after which a silent process is killed. By default 10.
        progress_timeout: Seconds without a batch or a collective after which the workers that hold
            the others up are killed. By default 1800, and only while some worker waits.
        grace_period: Seconds that a stop or a shrink waits for a step to end. By default 10.
        storage: The run's folder, local or remote. Passing it again resumes the run. By default a
            temporary one, which lasts as long as this process.
        storage_options: How to reach it, as for the readers. Its "retry_timeout" also says how long
            to wait for room on a full disk.
        resume: False starts afresh in a new folder within `storage`, and leaves what that holds.
        checkpoint_interval: Seconds without a checkpoint after which one is written.
            By default 600.
        keep_last: The latest checkpoints that are kept. By default 2.
        keep_best: The best ones by `metric` that are kept too. By default 1.
        save_frozen: With False, checkpoints leave out the parameters that training has not
            changed, as under LoRA. By default True.
        metric: The name of a reported number.
        mode: "min" (the default) or "max".
        on_start: Called like `on_report`, but once and before any report, with the run's id. A
            resumed run has the same id, so a tracker can continue its own run by it.
        on_report: Called in this process, on another thread, with each new report's metrics. If it
            raises, the run checkpoints and stops, and the exception is raised here. A report that
            a recovery makes again comes again only if its values differ. A resumed run first
            passes on the reports that an earlier call had not got to.
        private_files: False leaves it to the umask who may read the run's files.

    Raises:
        TrainingError: The run has failed for good. It holds the worker's traceback.
    """
    if _options.in_process(options) and options.get("cluster") is None:
        from headrace.train._in_process import fit_in_process

        settings = _options.to_native({**options, "workers": 1})
        listener = Listener(options.get("on_report"), options.get("on_start"))
        return fit_in_process(train, {} if config is None else config, data, settings, listener)
    return start(train, config=config, data=data, **options).wait()


def start(
    train: Callable[[Context], Any],
    *,
    config: Any = None,
    data: Data | Callable[[Any], Data] = None,
    **options: "Unpack[_options.Options]",
) -> Job:
    """Like `fit`, but returns at once."""
    settings = _options.to_native(options)
    listener = Listener(options.get("on_report"), options.get("on_start"))
    cluster = options.get("cluster")
    packer = Packer(train, data, cluster is not None)
    config = {} if config is None else config
    program = packer.pack(config)
    _options.describe_program(settings, train, _config.flatten(config))
    if cluster is None:
        return Job(_native.Job(shared_server(), program, settings), listener, at_end=packer.close)
    from headrace.cluster._placement_groups import PlacementGroups

    groups = PlacementGroups(cluster, settings)
    try:
        return Job(_native.Job(groups.native, program), listener, at_end=groups.close)
    except BaseException:
        groups.close()
        raise
