#pragma once

#include <string>

#include "train/run/run_folder.h"

/// The first run of a `storage` lives in that folder itself. Each run that starts afresh after it
/// gets a numbered folder under `restarts/`, so that no earlier file is moved or removed.
namespace headrace::train {

/// Returns the path of the run that `storage` resumes.
std::string latest_run_in(const RunFolder& storage);

/// Returns the path of a folder that holds no run, and that becomes the latest once it does.
std::string next_run_in(const RunFolder& storage);

}  // namespace headrace::train
