#pragma once

#include <string>
#include <utility>
#include <vector>

#include "headrace/fields.h"

namespace headrace {

/// How to reach `s3://` paths. An empty text is filled from the AWS environment variables and
/// files. Local paths ignore it, except that a run waits `retry_seconds` for room on a full disk.
struct StorageOptions {
  std::string access_key;
  std::string secret_key;
  std::string session_token;
  bool anonymous = false;  ///< Sends no credentials, as for a public bucket.

  std::string region;
  std::string endpoint;             ///< Of a store other than AWS: "http://localhost:9000".
  bool tls = true;                  ///< For an endpoint that names no scheme.
  bool verify_tls = true;           ///< Whether the server's certificate is checked.
  std::string ca_file;              ///< The certificates to trust, as PEM.
  bool virtual_addressing = false;  ///< Puts the bucket in the endpoint's host name.

  double connect_timeout_seconds = 3;
  double request_timeout_seconds = 10;  ///< How long a request may go without progress.
  double retry_seconds = 600;  ///< How long one request is retried, once access has worked.

  /// Takes the names that s3fs, pyarrow and Polars use. Throws an ArgumentError, which quotes no
  /// value, for an unknown name, a malformed value, or two names for one field that disagree.
  static StorageOptions parse(const std::vector<std::pair<std::string, std::string>>& settings);

  /// Returns these options with the environment's values in the place of empty texts.
  [[nodiscard]] StorageOptions resolved() const;
};
HEADRACE_FIELDS(StorageOptions, access_key, secret_key, session_token, anonymous, region, endpoint,
                tls, verify_tls, ca_file, virtual_addressing, connect_timeout_seconds,
                request_timeout_seconds, retry_seconds)

/// Waits for the S3 requests under way, and fails all later ones. It runs at exit by itself; a host
/// that finalises Arrow's S3 earlier, as pyarrow does, calls it before that.
void close_s3();

/// Whether this is a forked child of a process that had used S3. Arrow's S3 must not be finalised
/// then, because that waits for threads of the parent.
bool s3_is_inherited();

}  // namespace headrace
