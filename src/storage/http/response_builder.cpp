#include "storage/http/response_builder.h"

#include <charconv>

#include "core/fail.h"
#include "core/limits.h"

namespace headrace::storage {

void ResponseBuilder::start(const HttpRequest& request) {
  request_ = &request;
  response_ = {};
  whole_head_ = progressed_ = false;
  watch_ = {};
}

void ResponseBuilder::add_line(std::string_view line) {
  progressed_ = true;
  if (line.starts_with("HTTP/")) {
    response_.waited_seconds = watch_.seconds();
    std::from_chars(line.data() + (line.find(' ') + 1), line.data() + line.size(),
                    response_.status);
    whole_head_ = false;
    response_.headers.clear();
    response_.headers.reserve(512);
  } else if (line == "\r\n" || line == "\n") {
    whole_head_ = true;
    response_.read_extent();
  } else {
    response_.headers += line;
  }
}

bool ResponseBuilder::add_body(std::span<const std::byte> piece) {
  constexpr int64_t kMaxErrorBytes = 64 * kKiB;
  progressed_ = true;
  bool wanted = true;
  if (response_.ok() && request_->receive) {
    wanted = request_->receive(response_, piece);
  } else if (response_.ok() && response_.received_bytes > kMaxIndexBytes) {
    fail<IoError>("{} sends an answer that has no end", request_->url.origin);
  } else {
    response_.body.append(reinterpret_cast<const char*>(piece.data()), piece.size());
    wanted = response_.ok() || std::ssize(response_.body) <= kMaxErrorBytes;
  }
  response_.received_bytes += std::ssize(piece);
  return wanted;
}

}  // namespace headrace::storage
