#pragma once

#include <memory>

#include "storage/file_system.h"

namespace headrace {

/// The machine's own files. Links are followed; a link back to a folder above is passed over.
std::shared_ptr<const FileSystem> local_file_system();

}  // namespace headrace
