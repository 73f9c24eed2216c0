"""What attached state needs when it is sharded, as by `fully_shard` or tensor parallelism."""
