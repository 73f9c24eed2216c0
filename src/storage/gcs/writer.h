#pragma once

#include <memory>
#include <string>

#include "storage/file_system.h"

namespace headrace::storage {

class GcsClient;

/// A small file is uploaded at `commit`. A large one goes piece by piece, in one resumable upload.
std::unique_ptr<FileWriter> create_gcs_file(std::shared_ptr<GcsClient> client, std::string path);

}  // namespace headrace::storage
