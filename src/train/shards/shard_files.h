#pragma once

#include <span>
#include <string>
#include <vector>

#include "train/checkpoint/checkpoint.h"
#include "train/run/run_folder.h"

/// The files of a sharded checkpoint, as `torch.distributed.checkpoint` reads them. Each holds
/// archives as `torch.save` writes them, one after the other, with a piece or a value in each. An
/// index in JSON and its size in 8 bytes follow, so that Headrace never has to unpickle
/// `.metadata`.
namespace headrace::train {

/// Writes the checkpoint's `part`, and adds its files and entries. Only the part that leads has the
/// buffers that all shards have in common.
void write_shard(const RunFolder& run, Checkpoint& checkpoint,
                 std::span<const StateBuffer> buffers);

/// Shares the files out, so that each rank reads about as many bytes. Returns those of `rank`.
std::vector<std::string> files_to_read(const Checkpoint& checkpoint, int64_t rank,
                                       int64_t world_size);

/// Returns the buffers in a file, without a copy. Throws DataError if it is no such file.
std::vector<SavedBuffer> split_shard_file(const SavedBuffer& file);

}  // namespace headrace::train
