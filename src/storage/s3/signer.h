#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "storage/http/message.h"
#include "storage/s3/credentials.h"

namespace headrace::storage {

/// Signs requests with AWS Signature Version 4, for one set of keys, region and day. It derives the
/// day's key once, where libcurl's own signing derives it for each request. Thread-safe.
class S3Signer {
 public:
  S3Signer(std::shared_ptr<const AwsKeys> keys, const std::string& region, std::string_view service,
           int64_t unix_time);

  [[nodiscard]] bool serves(const std::shared_ptr<const AwsKeys>& keys, int64_t unix_time) const;

  /// Adds the headers. The request's target must be in canonical form: escaped, and with the
  /// query's parameters in order, each with an equals sign. A body is protected by its MD5 digest,
  /// which buckets with object locks demand anyway.
  void sign(HttpRequest& request, int64_t unix_time) const;

 private:
  std::shared_ptr<const AwsKeys> keys_;
  int64_t day_;
  bool takes_md5_;  ///< Directory buckets refuse it.
  std::string scope_;
  std::array<unsigned char, 32> key_{};
};

}  // namespace headrace::storage
