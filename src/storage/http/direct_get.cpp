#include "storage/http/direct_get.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <memory>

#include "core/column/cells.h"
#include "core/lower_case.h"

namespace headrace::storage {

DirectGet::DirectGet(CURL* connection) : connection_(connection) {
  curl_easy_getinfo(connection, CURLINFO_ACTIVESOCKET, &socket_);
}

DirectGet::State DirectGet::send(const HttpRequest& request) {
  builder_.start(request);
  partial_head_.clear();
  body_bytes_left_ = -1;
  reusable_ = false;
  fmt::basic_memory_buffer<char, 1024> text;
  const auto add = [&](auto... parts) { (text.append(std::string_view(parts)), ...); };
  add("GET ", std::string_view(request.url.target), " HTTP/1.1\r\nHost: ", request.url.authority());
  add("\r\nUser-Agent: ", kUserAgent, "\r\n");
  for (const std::string_view header : request.headers) add(header, "\r\n");
  add("\r\n");
  size_t sent = 0;
  const CURLcode code = curl_easy_send(connection_, text.data(), text.size(), &sent);
  return code == CURLE_OK && sent == text.size() ? State::kWaiting : State::kDeclined;
}

DirectGet::State DirectGet::receive() {
  // Memory that was freed a moment ago is in the CPU's caches, and a connection's own would not be.
  const auto buffer = std::make_unique_for_overwrite<char[]>(kReceiveBufferBytes);
  for (State state = State::kWaiting;;) {
    size_t size = 0;
    const CURLcode code = curl_easy_recv(connection_, buffer.get(), kReceiveBufferBytes, &size);
    if (code == CURLE_AGAIN) return State::kWaiting;
    if (code != CURLE_OK || size == 0) {
      // A server may close a kept connection at any time between two requests.
      if (body_bytes_left_ < 0) return State::kDeclined;
      builder_.break_off();
      return State::kDone;
    }
    state = take({buffer.get(), size});
    if (state != State::kWaiting) return state;
  }
}

DirectGet::State DirectGet::take(std::string_view bytes) {
  if (body_bytes_left_ < 0) {
    constexpr std::string_view kEnd = "\r\n\r\n";
    if (!partial_head_.empty()) bytes = partial_head_.append(bytes);
    const size_t end = bytes.find(kEnd);
    if (end == std::string_view::npos) {
      if (partial_head_.empty()) partial_head_ = bytes;
      const bool odd =
          bytes.size() > kReceiveBufferBytes || bytes.find("\n\n") != std::string::npos;
      return odd ? State::kDeclined : State::kWaiting;
    }
    if (const State state = take_head(bytes.substr(0, end + kEnd.size())); state != State::kWaiting)
      return state;
    bytes.remove_prefix(end + kEnd.size());
  }
  const std::string_view piece = bytes.substr(0, body_bytes_left_);
  body_bytes_left_ -= std::ssize(piece);
  const bool wanted = piece.empty() || builder_.add_body(cell_of(piece));
  reusable_ = keeps_open_ && body_bytes_left_ == 0 && piece.size() == bytes.size();
  return wanted && body_bytes_left_ > 0 ? State::kWaiting : State::kDone;
}

DirectGet::State DirectGet::take_head(std::string_view head) {
  if (!head.starts_with("HTTP/1.1 ")) return State::kDeclined;
  for (size_t size = 0; !head.empty(); head.remove_prefix(size)) {
    size = head.find('\n') + 1;
    builder_.add_line(head.substr(0, size));
  }
  const HttpResponse& response = builder_.response();
  const std::string_view length = response.header("content-length");
  int64_t bytes = -1;
  const char* end = std::from_chars(length.data(), length.data() + length.size(), bytes).ptr;
  if (response.status < 200 || bytes < 0 || end != length.data() + length.size() ||
      !response.header("transfer-encoding").empty()) {
    // S3 sends its errors in chunks. A store that is busy must not be asked again for the text.
    return response.failure().cause == Failure::Cause::kBusy ? State::kDone : State::kDeclined;
  }
  body_bytes_left_ = bytes;
  keeps_open_ =
      lower_case(std::string(response.header("connection"))).find("close") == std::string::npos;
  return State::kWaiting;
}

}  // namespace headrace::storage
