#pragma once

#include <string>

namespace headrace::train {

/// This user's private folder under $TMPDIR or /tmp.
std::string own_temporary_root();

/// Makes a folder that lasts as long as this process. If the process is killed, the next process of
/// this user that calls this function removes the folder.
std::string make_temporary_folder();

}  // namespace headrace::train
