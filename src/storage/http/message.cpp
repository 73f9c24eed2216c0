#include "storage/http/message.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <charconv>

#include "core/stopwatch.h"

namespace headrace::storage {
namespace {

/// Reads the number that follows the first `mark`. Returns -1 if there is none.
int64_t number_after(std::string_view text, std::string_view mark) {
  const size_t at = text.find(mark);
  int64_t number = -1;
  if (at != std::string_view::npos)
    std::from_chars(text.data() + at + mark.size(), text.data() + text.size(), number);
  return std::max<int64_t>(number, -1);
}

}  // namespace

std::string_view HttpResponse::header(std::string_view name) const {
  for (std::string_view rest = headers; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (line.size() <= name.size() || line[name.size()] != ':' ||
        strncasecmp(line.data(), name.data(), name.size()) != 0) {
      continue;
    }
    line.remove_prefix(std::min(line.find_first_not_of(" \t", name.size() + 1), line.size()));
    return line.substr(0, line.find_last_not_of(" \t\r") + 1);
  }
  return {};
}

std::optional<int64_t> HttpResponse::date(std::string_view name) const {
  const time_t seconds = curl_getdate(std::string(header(name)).c_str(), nullptr);
  return seconds < 0 ? std::nullopt : std::optional<int64_t>(seconds);
}

void HttpResponse::read_extent() {
  if (status == 206) {
    const std::string_view range = header("content-range");
    first_byte = number_after(range, "bytes ");
    file_bytes = number_after(range, "/");
  } else {
    file_bytes = number_after(header("content-length"), "");
  }
}

double HttpResponse::retry_after_seconds() const {
  const std::string_view after = header("retry-after");
  if (after.find(' ') != std::string_view::npos) {
    const int64_t now = date("date").value_or(static_cast<int64_t>(unix_seconds()));
    return static_cast<double>(std::max<int64_t>(date("retry-after").value_or(now) - now, 0));
  }
  // The Hugging Face Hub says in this header when its quota is renewed.
  const std::string_view quota = header("ratelimit");
  const int64_t renewal = number_after(quota, ";r=") == 0 ? number_after(quota, ";t=") : 0;
  return static_cast<double>(std::max<int64_t>({number_after(after, ""), renewal, 0}));
}

Failure HttpResponse::failure() const {
  using enum Failure::Cause;
  if (status == 0) return broken;
  Failure sorted{kOther, fmt::format("HTTP status {}", status)};
  if (status == 401 || status == 403) sorted.cause = kDenied;
  if (status == 404 || status == 410) sorted.cause = kMissing;
  if (status == 407) sorted.detail += ": the proxy wants credentials";
  if (status == 408 || status == 429 || status == 499 || (status >= 500 && status != 501)) {
    sorted.cause = kBusy;
    sorted.retry_after_seconds = retry_after_seconds();
  }
  return sorted;
}

}  // namespace headrace::storage
