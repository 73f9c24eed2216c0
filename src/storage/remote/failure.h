#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "headrace/error.h"

namespace headrace::storage {

/// A failure that may go away: throttling, a server error, a reset connection or a time-out.
class TransientError : public IoError {
 public:
  explicit TransientError(const std::string& message, double retry_after = 0)
      : IoError(message), retry_after_seconds(retry_after) {}

  double retry_after_seconds;  ///< How long the server asked to be left alone.
};

/// A denied request. This too may go away, while credentials are being renewed.
class DeniedError : public IoError {
 public:
  using IoError::IoError;
};

/// The look-up of a URL was denied, as many servers do for a file that does not exist. Or it failed
/// on a host for which no look-up has worked.
class DeadLinkError : public IoError {
 public:
  DeadLinkError(const std::string& message, bool of_host)
      : IoError(message), host_failed(of_host) {}

  bool host_failed;  ///< It is false for a denial.
};

/// Why a request to any store failed.
struct Failure {
  enum class Cause { kOther, kNetwork, kCertificate, kBusy, kDenied, kMissing };

  Cause cause = Cause::kOther;
  std::string detail;  ///< In the words of the server or the library.
  double retry_after_seconds = 0;
};

/// What a message says about one store.
struct StoreAdvice {
  std::string host;
  std::string_view address;  ///< What to check if the host seems to be the wrong one.
  std::string access;        ///< What to do if access is denied.
  std::string_view trust;    ///< How to name a certificate authority.

  /// These are masked, because servers quote parts of a request that they refuse.
  std::vector<std::string> secrets;
};

/// Throws the exception for the failure's cause. `action` is a verb, such as "read".
[[noreturn]] void raise(const Failure& failure, std::string_view action, std::string_view path,
                        const StoreAdvice& advice);

}  // namespace headrace::storage
