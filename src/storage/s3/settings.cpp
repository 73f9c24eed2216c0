#include "storage/s3/settings.h"

#include <algorithm>
#include <initializer_list>

#include "core/environment.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/percent_encoding.h"
#include "storage/http/settings.h"
#include "storage/http/url.h"
#include "storage/s3/profile.h"

namespace headrace::storage {
namespace {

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
    options.access_key = given_or_environment("", {"AWS_ACCESS_KEY_ID"});
    options.secret_key = given_or_environment("", {"AWS_SECRET_ACCESS_KEY"});
    if (options.access_key.empty() && options.secret_key.empty()) return;
    options.session_token = given_or_environment("", {"AWS_SESSION_TOKEN"});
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

}  // namespace

StorageOptions resolve_s3_settings(StorageOptions options) {
  resolve_keys(options);
  const AwsProfile profile = AwsProfile::load();
  const auto fill = [](std::string& field, std::initializer_list<const char*> variables,
                       const std::string& configured) {
    field = given_or_environment(field, variables);
    if (field.empty()) field = configured;
  };
  fill(options.region, {"AWS_REGION", "AWS_DEFAULT_REGION"}, profile.region);
  fill(options.ca_file, {"AWS_CA_BUNDLE"}, profile.ca_bundle);
  fill(options.endpoint, {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}, profile.endpoint);
  // On AWS the region is a part of the host's name. Other stores only sign it.
  if (!(options.endpoint.empty() ? is_region_name(options.region) : is_one_word(options.region)))
    fail<ArgumentError>("the S3 region must be a name such as 'eu-west-3'");
  if (!options.endpoint.empty()) {
    const Url url = parse_endpoint(options.endpoint, options.tls);
    options.endpoint = url.text();
    options.tls = url.tls();
  }
  return options;
}

bool is_region_name(std::string_view text) {
  return percent_encoded(text) == text && text.find('.') == std::string_view::npos;
}

std::string s3_client_key(const StorageOptions& settings) {
  Fingerprint key;
  key.add(settings.access_key).add(settings.secret_key).add(settings.session_token);
  key.add(settings.region).add(settings.endpoint).add(HttpSettings(settings).key());
  key.add(fmt::format("{} {} {}", settings.anonymous, settings.tls, settings.virtual_addressing));
  for (const char* variable : {"AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"}) {
    key.add(environment(variable).value_or(""));
  }
  return key.hex();
}

}  // namespace headrace::storage
