#pragma once

#include <string>
#include <string_view>

#include "headrace/storage_options.h"

namespace headrace::storage {

/// Checks `options`, fills unset fields from the AWS variables and config file, and gives the
/// endpoint a scheme. If the keys stay empty, the AWS SDK looks for them in profiles, roles and the
/// like.
StorageOptions resolve_s3_settings(StorageOptions options);

/// Whether the text can be a part of a host's name. An empty one can.
bool is_region_name(std::string_view text);

/// Returns a key that is equal for resolved settings which can share connections. The credentials
/// are hashed into it, so it must never be stored or printed.
std::string s3_client_key(const StorageOptions& settings);

}  // namespace headrace::storage
