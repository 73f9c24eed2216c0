#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "headrace/storage_options.h"

namespace headrace::storage {

/// A failed request, read from Arrow's message, which is all that Arrow tells.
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

  /// Throws the error that fits, with a remedy and without the credentials of `settings`. `action`
  /// is a verb: "read".
  [[noreturn]] void raise(std::string_view action, const std::string& path,
                          const StorageOptions& settings) const;

  Cause cause = Cause::kOther;
  std::string detail;
  std::optional<std::string> bucket_region;  ///< If the server named one other than ours.
};

}  // namespace headrace::storage
