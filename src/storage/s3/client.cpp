#include "storage/s3/client.h"

#include <cstdlib>

#include "core/fail.h"
#include "core/percent_encoding.h"
#include "core/stopwatch.h"
#include "storage/remote/bucket_path.h"
#include "storage/remote/shared_clients.h"
#include "storage/s3/errors.h"
#include "storage/s3/settings.h"

namespace headrace::storage {

std::shared_ptr<S3Client> S3Client::shared(const StorageOptions& settings) {
  return shared_client<S3Client>(s3_client_key(settings),
                                 [&] { return std::make_shared<S3Client>(settings); });
}

S3Client::S3Client(StorageOptions settings)
    : settings_(std::move(settings)),
      http_(HttpClient::shared(HttpSettings(settings_))),
      credentials_(settings_) {}

std::string S3Client::host() const {
  return settings_.endpoint.empty() ? "AWS" : settings_.endpoint;
}

int64_t S3Client::now() const {
  return static_cast<int64_t>(unix_seconds()) + clock_offset_seconds_;
}

std::shared_ptr<const S3Client::Route> S3Client::route_to(
    std::string_view bucket, const std::shared_ptr<const AwsKeys>& keys, int64_t time,
    const std::string& new_region) {
  return routes_.with([&](Routes& routes) {
    const auto known = routes.find(bucket);
    const bool moves = known == routes.end() || !new_region.empty();
    if (!moves && known->second->signer.serves(keys, time)) return known->second;
    const BucketAddress address =
        moves ? BucketAddress(bucket, new_region.empty() ? settings_.region : new_region, settings_)
              : known->second->address;
    return routes[std::string(bucket)] = std::make_shared<const Route>(
               Route{address, S3Signer(keys, address.region, address.service, time)});
  });
}

HttpResponse S3Client::send_once(const Route& route, std::string_view key, std::string_view query,
                                 HttpRequest& request, int64_t time) {
  request.url = route.address.url;
  std::string& target = request.url.target;
  if (!key.empty() || target.empty()) target.append("/").append(percent_encoded(key, "/"));
  if (!query.empty()) target.append("?").append(query);
  const size_t own_headers = request.headers.size();
  route.signer.sign(request, time);
  HttpResponse response = http_->send(request);
  request.headers.resize(own_headers);
  // Some stores send reads on to the server that holds the object. It gets no credentials.
  for (int redirects = 0; redirects < 3 && response.header("x-amz-bucket-region").empty();
       ++redirects) {
    const std::string_view location = response.status / 100 == 3 ? response.header("location") : "";
    const std::optional<Url> next = location.empty() ? std::nullopt : request.url.resolve(location);
    if (!next || response.status == 301 || (request.url.tls() && !next->tls())) break;
    request.url = *next;
    response = http_->send(request);
  }
  return response;
}

/// S3 names the region even to those whom it denies access to the bucket as a whole.
std::string S3Client::region_named_by(const HttpResponse& response, const Route& route) {
  const S3Error error(response);
  // The answer to a HEAD request has no code that would explain its status.
  const bool unexplained = response.status == 400 && response.body.empty();
  if (!error.region.empty() || !(error.misdirected || unexplained)) return error.region;
  HttpRequest head{.method = "HEAD"};
  return S3Error(send_once(route, "", "", head, now())).region;
}

bool S3Client::correct_clock(const HttpResponse& response, int64_t signed_at) {
  constexpr int64_t kMaxSkewSeconds = 240;
  const std::optional<int64_t> server_time = response.date("date");
  if (!server_time || std::abs(*server_time - signed_at) <= kMaxSkewSeconds) return false;
  clock_offset_seconds_ = *server_time - static_cast<int64_t>(unix_seconds());
  return true;
}

HttpResponse S3Client::send(const std::string& path, std::string_view query, HttpRequest& request) {
  constexpr int kMaxCorrections = 3;
  std::string new_region;
  bool renewed = false;
  for (int corrections = 0;; ++corrections) {
    const std::shared_ptr<const AwsKeys> keys = credentials_.current(path);
    const int64_t time = now();
    const std::shared_ptr<const Route> route = route_to(bucket_of(path), keys, time, new_region);
    HttpResponse response = send_once(*route, key_of(path), query, request, time);
    if (response.status < 300 || response.status > 403 || corrections == kMaxCorrections)
      return response;
    new_region = region_named_by(response, *route);
    if (!new_region.empty() && new_region != route->address.region) continue;
    new_region.clear();
    if (response.status < 400) return response;
    if (correct_clock(response, time)) continue;
    if (std::exchange(renewed, true) || !credentials_.renew(*keys, path)) return response;
  }
}

void S3Client::check(const HttpResponse& response, std::string_view action,
                     const std::string& path) {
  if (!response.ok()) fail_for(response, action, path);
}

void S3Client::fail_for(const HttpResponse& response, std::string_view action,
                        const std::string& path) {
  constexpr std::string_view kEndpoint = "'endpoint' in storage_options or AWS_ENDPOINT_URL";
  const S3Error error(response);
  if (error.code == "NoSuchBucket") {
    fail<NotFoundError>(
        "cannot {} '{}': the bucket '{}' does not exist at {}; check its name, and {}", action,
        path, bucket_of(path), host(), kEndpoint);
  }
  StoreAdvice advice{
      .host = host(),
      .address = error.misdirected ? "'region' in storage_options or AWS_REGION" : kEndpoint,
      .access = fmt::format(
          "{} the credentials in storage_options, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
          "AWS_PROFILE, and check what the bucket's policy allows them",
          settings_.anonymous ? "the request was anonymous, so give" : "check"),
      .trust = "'ca_file' in storage_options or AWS_CA_BUNDLE",
      .secrets = credentials_.secrets()};
  raise(error.failure, action, path, advice);
}

}  // namespace headrace::storage
