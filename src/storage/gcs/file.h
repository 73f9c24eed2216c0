#pragma once

#include <memory>

#include "storage/file_system.h"

namespace headrace::storage {

class GcsClient;

/// Reading a whole file takes one request. The first read of a part takes up to two more.
std::unique_ptr<File> open_gcs_file(std::shared_ptr<GcsClient> client, const FileInfo& info);

}  // namespace headrace::storage
