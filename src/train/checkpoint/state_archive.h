#pragma once

#include <span>
#include <vector>

#include "headrace/state_buffer.h"
#include "train/checkpoint/checkpoint_files.h"

/// The file of a state that has named buffers is a zip archive without compression, with a record
/// for each. That is the container of `torch.save`. A buffer without a name is the whole file.
namespace headrace::train {

/// Leaves out the frozen buffers.
void write_state(std::span<const StateBuffer> buffers, CheckedWriter& file);

/// Returns an archive's records, without a copy. Each gives its own pages back when it is freed, so
/// `file` must not be used again. Throws DataError if it is no such archive.
std::vector<SavedBuffer> split_archive(const SavedBuffer& file);

}  // namespace headrace::train
