#include "storage/remote/failure.h"

#include "core/fail.h"
#include "headrace/printable.h"

namespace headrace::storage {
namespace {

std::string without_secrets(std::string text, const std::vector<std::string>& secrets) {
  constexpr std::string_view kMask = "***";
  for (const std::string& secret : secrets) {
    if (secret.empty()) continue;
    for (size_t at = text.find(secret); at != std::string::npos;
         at = text.find(secret, at + kMask.size())) {
      text.replace(at, secret.size(), kMask);
    }
  }
  return text;
}

}  // namespace

void raise(const Failure& failure, std::string_view action, std::string_view path,
           const StoreAdvice& advice) {
  constexpr size_t kMaxDetailBytes = 500;
  const std::string detail =
      printable(without_secrets(failure.detail, advice.secrets).substr(0, kMaxDetailBytes));
  const auto say = [&](std::string_view what, std::string_view remedy) {
    return fmt::format("cannot {} '{}': {} ({}); {}", action, path, what, detail, remedy);
  };
  switch (failure.cause) {
    case Failure::Cause::kNetwork:
      throw TransientError(say(fmt::format("the connection to {} failed", advice.host),
                               fmt::format("check the network, and {}", advice.address)));
    case Failure::Cause::kBusy:
      throw TransientError(
          say(fmt::format("{} is busy or failing", advice.host), "try again later"),
          failure.retry_after_seconds);
    case Failure::Cause::kCertificate:
      throw IoError(say(fmt::format("the certificate of {} is not trusted", advice.host),
                        fmt::format("name its authority with {}", advice.trust)));
    case Failure::Cause::kDenied:
      throw DeniedError(say("access is denied", advice.access));
    case Failure::Cause::kMissing:
      fail<NotFoundError>("cannot {} '{}': it no longer exists; open the dataset again", action,
                          path);
    case Failure::Cause::kOther:
      break;
  }
  throw IoError(say("the request failed",
                    fmt::format("check the path, the credentials, and {}", advice.address)));
}

}  // namespace headrace::storage
