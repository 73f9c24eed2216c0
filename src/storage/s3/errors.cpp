#include "storage/s3/errors.h"

#include <array>
#include <utility>

#include "core/fail.h"
#include "storage/remote/retrying_file_system.h"
#include "storage/s3/uri.h"

namespace headrace::storage {
namespace {

using Cause = S3Error::Cause;

// The first of these texts that a message contains decides its cause.
constexpr auto kSigns = std::to_array<std::pair<std::string_view, Cause>>({
    {"bucket is located in '", Cause::kRegion},
    {"AuthorizationHeaderMalformed", Cause::kRegion},
    {"status 301", Cause::kRegion},
    {"curlCode: 60,", Cause::kCertificate},
    {"curlCode: 77,", Cause::kCertificate},
    {"NETWORK_CONNECTION", Cause::kNetwork},
    {"NO_SUCH_BUCKET", Cause::kNoBucket},
    {"NO_SUCH_UPLOAD", Cause::kNoUpload},
    {"NO_SUCH_KEY", Cause::kNoKey},
    {"RESOURCE_NOT_FOUND", Cause::kNoKey},
    {"status 404", Cause::kNoKey},
    {"status 416", Cause::kRange},
    {"status 501", Cause::kOther},
    {"status 5", Cause::kBusy},
    {"status 408", Cause::kBusy},
    {"status 429", Cause::kBusy},
    {"status 499", Cause::kBusy},
    {"INTERNAL_FAILURE", Cause::kBusy},
    {"SERVICE_UNAVAILABLE", Cause::kBusy},
    {"SLOW_DOWN", Cause::kBusy},
    {"THROTTLING", Cause::kBusy},
    {"REQUEST_TIME", Cause::kBusy},
    {"ACCESS_DENIED", Cause::kDenied},
    {"ACCESS_KEY", Cause::kDenied},
    {"SIGNATURE", Cause::kDenied},
    {"TOKEN", Cause::kDenied},
    {"Token", Cause::kDenied},
    {"REQUEST_EXPIRED", Cause::kDenied},
    {"status 401", Cause::kDenied},
    {"status 403", Cause::kDenied},
});

/// Masks credentials, because servers quote parts of a request that they refuse.
std::string without_credentials(std::string text, const StorageOptions& settings) {
  constexpr std::string_view kMask = "***";
  for (const std::string& secret :
       {settings.session_token, settings.secret_key, settings.access_key}) {
    if (secret.empty()) continue;
    for (size_t at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + kMask.size())) {
      text.replace(at, secret.size(), kMask);
    }
  }
  return text;
}

}  // namespace

S3Error::S3Error(const std::string& message) : detail(message) {
  // The text before this quotes the object's key, which could contain any of `kSigns`.
  constexpr std::string_view kStart = "AWS Error ";
  const size_t start = message.rfind(kStart);
  if (start == std::string::npos) {
    if (message.starts_with("Path does not exist")) cause = Cause::kNoKey;
    return;
  }
  detail = message.substr(start + kStart.size());
  for (const auto& [sign, meaning] : kSigns) {
    const size_t at = detail.find(sign);
    if (at == std::string::npos) continue;
    cause = meaning;
    if (sign == kSigns.front().first) {
      const size_t name = at + sign.size();
      bucket_region = detail.substr(name, detail.find('\'', name) - name);
    }
    return;
  }
}

void S3Error::raise(std::string_view action, const std::string& path,
                    const StorageOptions& settings) const {
  const std::string host = settings.endpoint.empty() ? "AWS" : settings.endpoint;
  const auto say = [&](std::string_view what, std::string_view remedy) {
    return fmt::format("cannot {} '{}': {} ({}); {}", action, path, what,
                       without_credentials(detail, settings), remedy);
  };
  constexpr std::string_view kEndpoint = "'endpoint' in storage_options or AWS_ENDPOINT_URL";
  switch (cause) {
    case Cause::kNetwork:
      throw TransientError(say(fmt::format("the connection to {} failed", host),
                               fmt::format("check the network, and {}", kEndpoint)));
    case Cause::kBusy:
      throw TransientError(say(fmt::format("{} is busy or failing", host), "try again later"));
    case Cause::kCertificate:
      throw IoError(say(fmt::format("the certificate of {} is not trusted", host),
                        "name its authority with 'ca_file' in storage_options or AWS_CA_BUNDLE"));
    case Cause::kDenied:
      throw DeniedError(
          say("access is denied",
              fmt::format("{} the credentials in storage_options, AWS_ACCESS_KEY_ID and "
                          "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, and check what the bucket's "
                          "policy allows them",
                          settings.anonymous ? "the request was anonymous, so give" : "check")));
    case Cause::kRegion:
      throw IoError(say("the bucket is in another region",
                        fmt::format("set 'region' in storage_options or AWS_REGION to {}",
                                    bucket_region ? "'" + *bucket_region + "'" : "the bucket's")));
    case Cause::kNoBucket:
      fail<NotFoundError>(
          "cannot {} '{}': the bucket '{}' does not exist at {}; check its name, and {}", action,
          path, bucket_of(path), host, kEndpoint);
    case Cause::kNoKey:
      fail<NotFoundError>("cannot {} '{}': it no longer exists; open the dataset again", action,
                          path);
    default:
      throw IoError(say("the request failed",
                        fmt::format("check the path, the credentials, and {}", kEndpoint)));
  }
}

}  // namespace headrace::storage
