#include "storage/schemes.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.h"
#include "core/lower_case.h"
#include "core/percent_encoding.h"
#include "storage/gcs/file_system.h"
#include "storage/gcs/settings.h"
#include "storage/hub/file_system.h"
#include "storage/hub/path.h"
#include "storage/remote/bucket_path.h"
#include "storage/s3/file_system.h"
#include "storage/s3/settings.h"
#include "storage/web/address.h"
#include "storage/web/file_system.h"

namespace headrace::storage {
namespace {

const std::vector<Store>& all_stores() {
  // It is never freed, because threads may use it during the process's exit.
  static const auto* const stores = new std::vector<Store>{
      {.schemes = {"s3", "s3a"},
       .example = "s3://bucket/key",
       .writable = true,
       .variables = {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
                     "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3",
                     "AWS_EC2_METADATA_DISABLED"},
       .check = check_bucket_path,
       .resolve = resolve_s3_settings,
       .open = s3_file_system},
      {.schemes = {"gs", "gcs"},
       .example = "gs://bucket/key",
       .writable = true,
       .variables = {"STORAGE_EMULATOR_HOST", "CLOUD_STORAGE_EMULATOR_ENDPOINT"},
       .check = check_bucket_path,
       .resolve = resolve_gcs_settings,
       .open = gcs_file_system},
      {.schemes = {"https", "http"},
       .kept_schemes = 2,
       .example = "https://host/file",
       .check = check_web_path,
       .pin = move_queries_to_links,
       .open = web_file_system},
      {.schemes = {"hf"},
       .example = "hf://datasets/owner/name",
       .variables = {"HF_TOKEN", "HF_ENDPOINT"},
       .check = [](std::string_view path) { std::ignore = HubPath(path); },
       .pin = pin_hub_revisions,
       .open = hub_file_system},
  };
  return *stores;
}

const Store* store_with(std::string_view scheme) {
  for (const Store& store : all_stores()) {
    if (std::ranges::count(store.schemes, scheme) > 0) return &store;
  }
  return nullptr;
}

[[noreturn]] void fail_unknown_scheme(const std::string& scheme) {
  std::vector<std::string_view> examples;
  for (const Store& store : all_stores()) examples.push_back(store.example);
  // What comes before "://" in a mistyped address may be anything.
  const bool quotable = scheme.size() <= 32 && percent_encoded(scheme, "+:") == scheme;
  fail<ArgumentError>(
      "cannot read '{}://' addresses; give a local path, or one like '{}'. For another store, "
      "mount "
      "it as a folder, with rclone for instance. If it speaks S3's protocol, give an s3:// path, "
      "and its 'endpoint' in storage_options",
      quotable ? scheme : "...", fmt::join(examples, "', '"));
}

}  // namespace

const Store* store_of(std::string_view path) {
  return path.starts_with('/') ? nullptr : store_with(path.substr(0, path.find("://")));
}

std::string checked_address(std::string address) {
  const size_t end = address.find("://");
  const std::string scheme = lower_case(address.substr(0, end));
  const Store* store = store_with(scheme);
  if (store == nullptr) fail_unknown_scheme(scheme);
  const bool kept =
      std::ranges::count(std::span(store->schemes).first(store->kept_schemes), scheme) > 0;
  address.replace(0, end, kept ? scheme : store->schemes.front());
  store->check(address);
  return address;
}

void refuse_mangled_address(std::string_view path) {
  const size_t end = path.find(":/");
  if (end == std::string_view::npos || store_with(path.substr(0, end)) == nullptr) return;
  fail<ArgumentError>(
      "an address starts with '{0}://', not '{0}:/'; give it as a string, since pathlib drops a "
      "slash",
      path.substr(0, end));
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

}  // namespace headrace::storage

namespace headrace {

std::vector<std::string> storage_variables() {
  std::vector<std::string> names;
  for (const storage::Store& store : storage::all_stores())
    names.insert(names.end(), store.variables.begin(), store.variables.end());
  return names;
}

}  // namespace headrace
