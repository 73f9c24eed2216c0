#pragma once

#include <string>
#include <string_view>

namespace headrace::storage {

inline constexpr std::string_view kS3Scheme = "s3://";

/// Throws an ArgumentError unless `path` is "s3://bucket" or "s3://bucket/key". The error does not
/// quote the path, which may hold credentials.
void check_s3_path(const std::string& path);

/// Returns "bucket/key", the form that Arrow takes.
std::string without_scheme(const std::string& path);

std::string bucket_of(const std::string& path);

}  // namespace headrace::storage
