#pragma once

#include "headrace/storage_options.h"

namespace headrace::storage {

/// Checks `options`, and fills in an emulator's endpoint from the environment. In the result,
/// `service_account` is a key's JSON, and `session_token` an access token. If both are empty and it
/// is not anonymous, Google's library looks for the application's default credentials.
StorageOptions resolve_gcs_settings(StorageOptions options);

}  // namespace headrace::storage
