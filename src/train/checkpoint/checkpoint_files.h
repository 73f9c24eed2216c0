#pragma once

#include <string>
#include <string_view>

#include "train/checkpoint/checkpoint.h"
#include "train/run/run_folder.h"

/// Workers write and read the files of checkpoints through these functions, which keep checksums.
namespace headrace::train {

/// Returns the path of a checkpoint's folder or of a `file` in it, relative to the run's folder.
std::string checkpoint_path(std::string_view checkpoint, std::string_view file = {});

StoredFile write_checked(const RunFolder& to, const std::string& name, std::string_view bytes);

/// Throws NotFoundError if `from` has no such file.
StoredFile copy_checked(const RunFolder& from, const std::string& source, const RunFolder& to,
                        const std::string& name);

/// Copies a checkpoint's file. Throws DataError if it is damaged, and then leaves no copy.
void copy_checked(const RunFolder& run, const Checkpoint& checkpoint, const std::string& file,
                  const RunFolder& to, const std::string& name);

/// Passes one file to `take` in pieces. Afterwards it throws DataError if the file does not match
/// the manifest.
void read_checked(const RunFolder& run, const Checkpoint& checkpoint, const std::string& file,
                  const std::function<void(std::string_view)>& take);

/// Removes the manifest and the files that it lists. Any other file in the folder stays.
void remove_checkpoint(const RunFolder& run, const Checkpoint& checkpoint);

}  // namespace headrace::train
