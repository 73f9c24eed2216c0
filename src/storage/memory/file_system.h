#pragma once

#include <memory>
#include <string>

#include "headrace/buffer.h"
#include "storage/listing/file_set.h"

namespace headrace::storage {

/// Wraps bytes in memory as a file.
std::unique_ptr<File> memory_file(Buffer content, FileInfo info);

/// Returns a file set that holds only that file. Its name, and so its identity, is a hash of the
/// content.
FileSet memory_file_set(const Buffer& content, const std::string& kind);

}  // namespace headrace::storage
