#pragma once

#include <string>

namespace headrace::train {

/// This user's private folder under $TMPDIR or /tmp.
std::string own_temporary_root();

/// A new folder that lasts as long as this process. If that is killed, the next call by any
/// process of this user removes it.
std::string make_temporary_folder();

}  // namespace headrace::train
