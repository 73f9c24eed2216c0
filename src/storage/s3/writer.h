#pragma once

#include <memory>
#include <string>

#include "storage/file_system.h"

namespace headrace::storage {

class S3Client;

/// The writer uploads in parts of 10 MiB, and retries each part until the client's retry time is
/// up.
std::unique_ptr<FileWriter> create_s3_file(std::shared_ptr<S3Client> client, std::string path);

}  // namespace headrace::storage
