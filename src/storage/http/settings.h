#pragma once

#include <string>

#include "headrace/storage_options.h"
#include "storage/http/url.h"

namespace headrace::storage {

/// How connections are made, from the options and the environment.
struct HttpSettings {
  explicit HttpSettings(const StorageOptions& options);

  /// Is equal for equal settings. A proxy's password is hashed into it.
  [[nodiscard]] std::string key() const;

  /// It is empty if there is none. libcurl applies `no_proxy`.
  [[nodiscard]] const std::string& proxy_for(const Url& url) const {
    return url.tls() ? https_proxy : http_proxy;
  }

  bool verify_tls;
  std::string ca_file;  ///< It is empty for the system's authorities.
  double connect_timeout_seconds;
  double request_timeout_seconds;
  double retry_seconds;
  std::string http_proxy;
  std::string https_proxy;
  std::string no_proxy;
};

}  // namespace headrace::storage
