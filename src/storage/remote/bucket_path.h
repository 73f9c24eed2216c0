#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/file_system.h"

// S3 and Google Cloud Storage name an object "scheme://bucket/key", and have no folders.
namespace headrace::storage {

/// Throws an ArgumentError unless `path` is "scheme://bucket" or "scheme://bucket/key". The error
/// does not quote the path, which may hold credentials.
void check_bucket_path(std::string_view path);

/// Returns "bucket/key".
std::string_view without_scheme(std::string_view path);

std::string_view bucket_of(std::string_view path);

/// It is empty for the bucket itself.
std::string_view key_of(std::string_view path);

/// Removes the objects that tools make to stand for folders: those whose names end in a slash, and
/// empty ones that have a folder's name or end in "_$folder$". It sorts the rest by path.
void remove_folder_markers(std::vector<FileInfo>& entries);

}  // namespace headrace::storage
