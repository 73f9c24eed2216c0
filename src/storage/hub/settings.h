#pragma once

#include <string>

#include "headrace/storage_options.h"
#include "storage/http/url.h"

namespace headrace::storage {

/// The Hub's address and the user's token, from where the Hub's own client takes them.
struct HubSettings {
  explicit HubSettings(const StorageOptions& given);

  Url endpoint;
  std::string token;  ///< It may be empty.
};

}  // namespace headrace::storage
