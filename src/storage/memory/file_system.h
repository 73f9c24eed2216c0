#pragma once

#include <memory>
#include <string>

#include "headrace/buffer.h"
#include "storage/listing/file_set.h"

namespace headrace::storage {

/// Bytes in memory, as a file.
std::unique_ptr<File> memory_file(Buffer content, FileInfo info);

/// That file alone. Its identity, and its name, come from its content.
FileSet memory_file_set(const Buffer& content, const std::string& kind);

}  // namespace headrace::storage
