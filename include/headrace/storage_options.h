#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/fields.h"

namespace headrace {

/// How to reach paths in remote stores. An empty text is filled from the store's usual environment
/// variables and files. Local paths ignore it, except that a run waits `retry_seconds` for room on
/// a full disk.
struct StorageOptions {
  std::string access_key;
  std::string secret_key;
  std::string session_token;  ///< Without S3's keys, it is a token for Google or for the Hub.
  bool anonymous = false;     ///< Sends no credentials, as for a public bucket.

  std::string region;
  std::string endpoint;             ///< Of a store other than AWS: "http://localhost:9000".
  bool tls = true;                  ///< For an endpoint that names no scheme.
  bool verify_tls = true;           ///< Whether the server's certificate is checked.
  std::string ca_file;              ///< The certificates to trust, as PEM.
  bool virtual_addressing = false;  ///< Puts the bucket in the endpoint's host name.

  double connect_timeout_seconds = 3;
  double request_timeout_seconds = 10;  ///< How long a request may go without progress.
  double retry_seconds = 600;  ///< How long one request is retried, once access has worked.

  std::string service_account;  ///< For `gs://`: the path of a key file, or its JSON.

  /// For `http://` and `https://`. Each is "Name: value", and goes only to a path's own host.
  std::vector<std::string> headers;

  /// A URL's query is often a secret, so readers move such URLs here, and name the file without it.
  std::vector<std::string> links;

  /// Takes the names that fsspec, pyarrow and Polars use. Throws an ArgumentError, which quotes no
  /// value, for an unknown name, a malformed value, or two names for one field that disagree.
  static StorageOptions parse(const std::vector<std::pair<std::string, std::string>>& settings);

  /// Returns these options with the environment's values in the place of empty texts, for the store
  /// of an absolute path. Only S3 and Google Cloud Storage have such values.
  [[nodiscard]] StorageOptions resolved(std::string_view path = "s3://") const;
};
HEADRACE_FIELDS(StorageOptions, access_key, secret_key, session_token, anonymous, region, endpoint,
                tls, verify_tls, ca_file, virtual_addressing, connect_timeout_seconds,
                request_timeout_seconds, retry_seconds, service_account, headers, links)

/// Returns the names of the environment variables that workers on other machines need in order to
/// reach the same stores.
std::vector<std::string> storage_variables();

/// Ends the use of S3 and all other remote stores, so that later requests fail. It runs at exit by
/// itself; a host that finalises Arrow's S3 earlier, as pyarrow does, calls it before that.
void close_s3();

/// Whether this is a forked child of a process that had asked the AWS SDK for credentials. Arrow's
/// S3 must not be finalised then, because that waits for threads of the parent.
bool s3_is_inherited();

}  // namespace headrace
