#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/thread/locked_cache.h"
#include "headrace/storage_options.h"

namespace headrace::storage {

/// All three are empty for anonymous requests.
struct AwsKeys {
  std::string access_key;
  std::string secret_key;
  std::string session_token;

  bool operator==(const AwsKeys&) const = default;
};

/// The keys of the settings, or else those that the AWS SDK finds: a profile's, a web identity's,
/// or the role of the container or instance. Thread-safe.
class S3Credentials {
 public:
  explicit S3Credentials(const StorageOptions& settings);

  /// Returns the same object until the keys change. It may wait for the network, and throws
  /// IoError, which names `path`, if there are none.
  std::shared_ptr<const AwsKeys> current(const std::string& path);

  /// Searches anew after `refused` was denied. Returns whether there are other keys now.
  bool renew(const AwsKeys& refused, const std::string& path);

  /// Returns the parts of the present keys and of those before, which a late answer may quote.
  std::vector<std::string> secrets();

 private:
  class Chain;

  std::shared_ptr<Chain> chain();

  std::shared_ptr<const AwsKeys> fixed_;
  LockedCache<std::shared_ptr<Chain>> chain_;
};

}  // namespace headrace::storage
