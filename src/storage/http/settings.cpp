#include "storage/http/settings.h"

#include <fmt/format.h>

#include "core/environment.h"
#include "core/fingerprint.h"

namespace headrace::storage {

// libcurl would read the proxy variables for each request, and would pass over HTTP_PROXY, which
// Python's clients honour.
HttpSettings::HttpSettings(const StorageOptions& options)
    : verify_tls(options.verify_tls),
      ca_file(given_or_environment(options.ca_file, {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"})),
      connect_timeout_seconds(options.connect_timeout_seconds),
      request_timeout_seconds(options.request_timeout_seconds),
      retry_seconds(options.retry_seconds),
      http_proxy(given_or_environment("", {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"})),
      https_proxy(
          given_or_environment("", {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"})),
      no_proxy(given_or_environment("", {"no_proxy", "NO_PROXY"})) {}

std::string HttpSettings::key() const {
  Fingerprint hash;
  hash.add(ca_file).add(http_proxy).add(https_proxy).add(no_proxy);
  hash.add(given_or_environment("", {"SSL_CERT_FILE"}));
  hash.add(fmt::format("{} {} {} {}", verify_tls, connect_timeout_seconds, request_timeout_seconds,
                       retry_seconds));
  return hash.hex();
}

}  // namespace headrace::storage
