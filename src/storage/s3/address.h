#pragma once

#include <string>
#include <string_view>

#include "headrace/storage_options.h"
#include "storage/http/url.h"

namespace headrace::storage {

/// Where the requests for one bucket go, and what they are signed for.
struct BucketAddress {
  /// An empty `bucket_region` stands for AWS's first region.
  BucketAddress(std::string_view bucket, const std::string& bucket_region,
                const StorageOptions& settings);

  Url url;  ///< A slash and an escaped key follow its target.
  std::string region;
  std::string_view service = "s3";
};

}  // namespace headrace::storage
