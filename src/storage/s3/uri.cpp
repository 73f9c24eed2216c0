#include "storage/s3/uri.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/lower_case.h"

namespace headrace::storage {
namespace {

/// Whether the path ends in a URL query. A question mark is also a wildcard, so only a query that
/// looks like settings or a signed link counts.
bool has_query(const std::string& path) {
  const size_t mark = path.find('?');
  if (mark == std::string::npos) return false;
  const std::string query = lower_case(path.substr(mark));
  const size_t first = query.find_first_of("=/");
  if (first == std::string::npos || query[first] != '=') return false;
  constexpr std::array<std::string_view, 9> kWords = {
      "key", "secret", "token", "password", "signature", "x-amz-", "endpoint", "region", "scheme"};
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return query.find(word) != std::string::npos; });
}

}  // namespace

void check_s3_path(const std::string& path) {
  const std::string bucket = lower_case(bucket_of(path));
  if (bucket.find_first_of(":@") != std::string::npos || has_query(path)) {
    fail<ArgumentError>(
        "an S3 path must not hold credentials, an endpoint or other settings; write "
        "'s3://bucket/key', and give the rest in storage_options or the AWS_ variables");
  }
  if (bucket.empty() ||
      bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string::npos) {
    fail<ArgumentError>(
        "an S3 path must start with a bucket's name, without wildcards: 's3://bucket/key'");
  }
}

std::string without_scheme(const std::string& path) {
  return path.substr(kS3Scheme.size());
}

std::string bucket_of(const std::string& path) {
  return path.substr(kS3Scheme.size(), path.find('/', kS3Scheme.size()) - kS3Scheme.size());
}

}  // namespace headrace::storage
