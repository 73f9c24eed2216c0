#pragma once

#include <string>
#include <string_view>

#include "storage/http/message.h"

namespace headrace::storage {

/// A failed request, sorted by its status and by the code in its body.
struct S3Error {
  explicit S3Error(const HttpResponse& response);

  Failure failure;
  std::string code;    ///< Such as "NoSuchBucket". The answer to a HEAD request has none.
  std::string region;  ///< The bucket's, if the server names it.
  bool misdirected;    ///< Whether the request may have gone to the wrong region.
};

}  // namespace headrace::storage
