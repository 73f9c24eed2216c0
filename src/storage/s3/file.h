#pragma once

#include <memory>

#include "storage/file_system.h"

namespace headrace::storage {

class S3Client;

/// Opening sends no request, and each read sends one.
std::unique_ptr<File> open_s3_file(std::shared_ptr<S3Client> client, const FileInfo& info);

}  // namespace headrace::storage
