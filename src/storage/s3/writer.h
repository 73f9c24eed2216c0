#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/arithmetic.h"
#include "storage/file_system.h"

namespace headrace::storage {

class S3Client;

inline constexpr int64_t kS3PartBytes = 10 * kMiB;

/// S3 allows an upload 10,000 parts. `with_segments` stores larger files.
inline constexpr int64_t kMaxS3UploadBytes = 10'000 * kS3PartBytes;

/// The writer uploads several parts at once, and retries each until the client's retry time is up.
/// It holds four parts at first, and one more for every sixteen that it has sent, up to 17.
std::unique_ptr<FileWriter> create_s3_file(std::shared_ptr<S3Client> client, std::string path);

}  // namespace headrace::storage
