#pragma once

#include <string>

#include "headrace/storage_options.h"

namespace headrace::storage {

/// `options`, checked, with its gaps filled from the AWS environment variables and with a scheme
/// on its endpoint. Keys that stay empty are left to the AWS SDK: profiles, roles and the like.
StorageOptions resolve_s3_settings(StorageOptions options);

/// Equal for resolved settings that can share connections. It is a hash of the credentials too, so
/// it never leaves memory.
std::string s3_client_key(const StorageOptions& settings);

}  // namespace headrace::storage
