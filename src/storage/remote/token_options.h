#pragma once

#include "core/lower_case.h"
#include "headrace/storage_options.h"

namespace headrace::storage {

/// Returns the options as a store that takes a token should see them. Options that have S3's keys
/// were meant for S3, so their token and endpoint go. fsspec's words for no token and for the usual
/// one are understood.
inline StorageOptions options_for_token(StorageOptions options) {
  if (!options.access_key.empty()) options.session_token = options.endpoint = "";
  const std::string word = lower_case(options.session_token);
  if (word == "anon" || word == "false") options.anonymous = true;
  if (options.anonymous || word == "true" || word == "google_default" || word == "cloud")
    options.session_token.clear();
  return options;
}

}  // namespace headrace::storage
