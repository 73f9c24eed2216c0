#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "headrace/storage_options.h"

namespace headrace::storage {

/// A failed request, classified by parsing Arrow's message, since Arrow gives no error code.
struct S3Error {
  enum class Cause {
    kOther,
    kNetwork,
    kCertificate,
    kBusy,
    kDenied,
    kRegion,
    kNoBucket,
    kNoKey,
    kNoUpload,
    kRange,
  };

  explicit S3Error(const std::string& message);

  /// Throws the exception for this cause. Its message suggests a remedy, and has the credentials in
  /// `settings` masked. `action` is a verb, such as "read".
  [[noreturn]] void raise(std::string_view action, const std::string& path,
                          const StorageOptions& settings) const;

  Cause cause = Cause::kOther;
  std::string detail;
  /// This is set if the server named another region than ours.
  std::optional<std::string> bucket_region;
};

}  // namespace headrace::storage
