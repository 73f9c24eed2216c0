#include "storage/s3/settings.h"

#include <algorithm>
#include <initializer_list>

#include "core/environment.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/lower_case.h"

namespace headrace::storage {
namespace {

void fill(std::string& field, std::initializer_list<const char*> variables) {
  for (const char* variable : variables) {
    if (field.empty()) field = environment(variable).value_or("");
  }
}

bool is_one_word(const std::string& text) {
  return std::ranges::none_of(text, [](unsigned char letter) { return letter <= ' '; });
}

void resolve_keys(StorageOptions& options) {
  const bool given = !(options.access_key + options.secret_key + options.session_token).empty();
  if (options.anonymous) {
    if (given) fail<ArgumentError>("storage_options has keys, but is anonymous; give one of them");
    return;
  }
  if (!given) {
    fill(options.access_key, {"AWS_ACCESS_KEY_ID"});
    fill(options.secret_key, {"AWS_SECRET_ACCESS_KEY"});
    if (options.access_key.empty() && options.secret_key.empty()) return;
    fill(options.session_token, {"AWS_SESSION_TOKEN"});
  }
  if (options.access_key.empty() || options.secret_key.empty()) {
    fail<ArgumentError>("S3 needs both {}; one is missing",
                        given ? "'access_key' and 'secret_key' in storage_options"
                              : "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  if (!is_one_word(options.access_key + options.session_token)) {
    fail<ArgumentError>("the S3 access key or session token holds a space or line end; remove it");
  }
}

void resolve_endpoint(StorageOptions& options) {
  std::string& endpoint = options.endpoint;
  fill(endpoint, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"});
  if (endpoint.empty()) return;
  if (endpoint.find_first_of("@?#") != std::string::npos) {
    fail<ArgumentError>(
        "the S3 endpoint must not hold credentials or a query; give the keys in storage_options, "
        "or in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  if (const size_t end = endpoint.find("://"); end != std::string::npos) {
    const std::string scheme = lower_case(endpoint.substr(0, end));
    options.tls = scheme == "https";
    endpoint.erase(0, options.tls || scheme == "http" ? end + 3 : std::string::npos);
  }
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (endpoint.empty() || !is_one_word(endpoint)) {
    fail<ArgumentError>("the S3 endpoint must look like 'https://host' or 'http://host:9000'");
  }
  endpoint.insert(0, options.tls ? "https://" : "http://");
}

void check_times(const StorageOptions& options) {
  constexpr double kDay = 86'400;
  for (const double seconds : {options.connect_timeout_seconds, options.request_timeout_seconds}) {
    if (!(seconds > 0 && seconds <= kDay)) {
      fail<ArgumentError>("a timeout in storage_options must be over 0 and at most {} s, not {}",
                          kDay, seconds);
    }
  }
  if (!(options.retry_seconds >= 0)) {
    fail<ArgumentError>("'retry_timeout' in storage_options must be 0 or more, not {}",
                        options.retry_seconds);
  }
}

}  // namespace

StorageOptions resolve_s3_settings(StorageOptions options) {
  check_times(options);
  resolve_keys(options);
  resolve_endpoint(options);
  fill(options.region, {"AWS_REGION", "AWS_DEFAULT_REGION"});
  fill(options.ca_file, {"AWS_CA_BUNDLE"});
  return options;
}

std::string s3_client_key(const StorageOptions& settings) {
  Fingerprint key;
  key.add(settings.access_key).add(settings.secret_key).add(settings.session_token);
  key.add(settings.region).add(settings.endpoint).add(settings.ca_file);
  key.add(fmt::format("{} {} {} {} {} {} {}", settings.anonymous, settings.tls, settings.verify_tls,
                      settings.virtual_addressing, settings.connect_timeout_seconds,
                      settings.request_timeout_seconds, settings.retry_seconds));
  for (const char* variable : {"AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"}) {
    key.add(environment(variable).value_or(""));
  }
  return key.hex();
}

}  // namespace headrace::storage
