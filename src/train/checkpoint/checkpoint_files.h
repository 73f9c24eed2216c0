#pragma once

#include <string>
#include <string_view>

#include "train/checkpoint/checkpoint.h"
#include "train/run/run_folder.h"

/// The content of checkpoints, which workers write and read.
namespace headrace::train {

/// A checkpoint's folder or, with `file`, a file in it, as a name within the run's folder.
std::string place_of(std::string_view checkpoint, std::string_view file = {});

StoredFile write_checked(const RunFolder& to, const std::string& name, std::string_view bytes);

/// Throws NotFoundError if `from` has no such file.
StoredFile copy_checked(const RunFolder& from, const std::string& source, const RunFolder& to,
                        const std::string& name);

/// Copies a checkpoint's file. Throws DataError if it is damaged, and then leaves no copy.
void copy_checked(const RunFolder& run, const Checkpoint& checkpoint, const std::string& file,
                  const RunFolder& to, const std::string& name);

/// Hands over one file's pieces, and then throws DataError unless they were what the manifest says.
void read_checked(const RunFolder& run, const Checkpoint& checkpoint, const std::string& file,
                  const std::function<void(std::string_view)>& take);

}  // namespace headrace::train
