#include "storage/gcs/settings.h"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/environment.h"
#include "core/fail.h"
#include "storage/http/url.h"
#include "storage/remote/token_options.h"

namespace headrace::storage {
namespace {

/// No error quotes `key`, which may be a secret that was put in the wrong place.
std::string service_account_json(const std::string& key) {
  std::ifstream file(key);
  const nlohmann::json json = key.starts_with('{') ? nlohmann::json::parse(key, nullptr, false)
                                                   : nlohmann::json::parse(file, nullptr, false);
  if (!json.contains("private_key")) {
    fail<ArgumentError>(
        "the service account in storage_options must be the path of its key file, or that file's "
        "JSON. Name other kinds of credentials by GOOGLE_APPLICATION_CREDENTIALS");
  }
  return json.dump();
}

}  // namespace

StorageOptions resolve_gcs_settings(StorageOptions options) {
  options = options_for_token(std::move(options));
  std::string& token = options.session_token;
  if (token.starts_with("hf_"))
    fail<ArgumentError>(
        "'token' in storage_options is for the Hugging Face Hub, and not for gs://");
  // gcsfs takes a key under the name "token" too.
  std::error_code no_file;
  if (token.starts_with('{') || token.ends_with(".json") ||
      std::filesystem::is_regular_file(token, no_file)) {
    options.service_account = std::exchange(token, "");
  }
  if (!options.service_account.empty())
    options.service_account = service_account_json(options.service_account);
  const std::string emulator =
      given_or_environment("", {"CLOUD_STORAGE_EMULATOR_ENDPOINT", "STORAGE_EMULATOR_HOST"});
  if (!emulator.empty() && token.empty() && options.service_account.empty())
    options.anonymous = true;
  if (options.endpoint.empty()) {
    if (emulator.empty()) return options;
    options.endpoint = emulator;
    options.tls = false;
  }
  const Url url = parse_endpoint(options.endpoint, options.tls);
  options.endpoint = url.text();
  options.tls = url.tls();
  return options;
}

}  // namespace headrace::storage
