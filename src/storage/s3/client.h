#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "storage/http/client.h"
#include "storage/s3/address.h"
#include "storage/s3/credentials.h"
#include "storage/s3/signer.h"

namespace headrace::storage {

/// Sends signed requests to S3 for one set of settings. Thread-safe.
class S3Client {
 public:
  /// Returns the client that is in use for these resolved settings, or a new one.
  static std::shared_ptr<S3Client> shared(const StorageOptions& settings);

  explicit S3Client(StorageOptions settings);

  [[nodiscard]] const StorageOptions& settings() const { return settings_; }

  /// The endpoint, or "AWS".
  [[nodiscard]] std::string host() const;

  /// Sends `request` for the object or bucket at `path`. `query` is in the form that `S3Signer`
  /// needs. If the answer shows that the bucket is in another region, that our clock is wrong or
  /// that the keys have expired, it mends that and sends the request again.
  HttpResponse send(const std::string& path, std::string_view query, HttpRequest& request);

  /// Throws the error for an answer that is not `ok`. `action` is a verb, such as "read".
  void check(const HttpResponse& response, std::string_view action, const std::string& path);
  [[noreturn]] void fail_for(const HttpResponse& response, std::string_view action,
                             const std::string& path);

 private:
  struct Route {
    BucketAddress address;
    S3Signer signer;
  };
  using Routes = std::map<std::string, std::shared_ptr<const Route>, std::less<>>;

  [[nodiscard]] int64_t now() const;
  std::shared_ptr<const Route> route_to(std::string_view bucket,
                                        const std::shared_ptr<const AwsKeys>& keys, int64_t time,
                                        const std::string& new_region = "");
  HttpResponse send_once(const Route& route, std::string_view key, std::string_view query,
                         HttpRequest& request, int64_t time);
  std::string region_named_by(const HttpResponse& response, const Route& route);
  bool correct_clock(const HttpResponse& response, int64_t signed_at);

  StorageOptions settings_;
  std::shared_ptr<HttpClient> http_;
  S3Credentials credentials_;
  LockedCache<Routes> routes_;
  std::atomic<int64_t> clock_offset_seconds_ = 0;
};

}  // namespace headrace::storage
