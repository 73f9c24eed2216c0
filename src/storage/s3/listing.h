#pragma once

#include <optional>
#include <string>
#include <vector>

#include "storage/file_system.h"

namespace headrace::storage {

class S3Client;

// These implement `FileSystem::stat` and `list`.

std::optional<FileInfo> stat_s3(S3Client& client, const std::string& path);
std::vector<FileInfo> list_s3(S3Client& client, const std::string& folder, bool recursive);

}  // namespace headrace::storage
