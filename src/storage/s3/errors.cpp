#include "storage/s3/errors.h"

#include <algorithm>
#include <array>
#include <pugixml.hpp>

#include "storage/s3/settings.h"

namespace headrace::storage {
namespace {

/// These come with status 400, or with 200 at the end of an upload, which says too little.
Failure::Cause cause_of_code(std::string_view code, Failure::Cause by_status) {
  constexpr std::array kBusyCodes = {
      "InternalError",  "ServiceUnavailable", "SlowDown",
      "Throttling",     "RequestTimeout",     "BadDigest",
      "IncompleteBody", "OperationAborted",   "RequestTimeTooSkewed"};
  constexpr std::array kDeniedCodes = {"ExpiredToken",         "InvalidToken",   "InvalidTokenId",
                                       "TokenRefreshRequired", "RequestExpired", "AccessDenied"};
  if (std::ranges::count(kBusyCodes, code) > 0) return Failure::Cause::kBusy;
  if (std::ranges::count(kDeniedCodes, code) > 0) return Failure::Cause::kDenied;
  return by_status;
}

}  // namespace

S3Error::S3Error(const HttpResponse& response)
    : failure(response.failure()), region(response.header("x-amz-bucket-region")) {
  pugi::xml_document document;
  document.load_buffer(response.body.data(), response.body.size());
  const pugi::xml_node error = document.child("Error");
  code = error.child_value("Code");
  if (region.empty()) region = error.child_value("Region");
  if (!is_region_name(region)) region.clear();
  if (!code.empty()) failure.detail += ", " + code + ": " + error.child_value("Message");
  failure.cause = cause_of_code(code, failure.cause);
  // An upload that is gone is no missing file.
  if (code == "NoSuchUpload") failure.cause = Failure::Cause::kOther;
  misdirected = response.status == 301 || response.status == 307 ||
                code == "AuthorizationHeaderMalformed" ||
                code == "IllegalLocationConstraintException";
}

}  // namespace headrace::storage
