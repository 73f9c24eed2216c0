#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/http/url.h"
#include "storage/remote/failure.h"

namespace headrace::storage {

inline constexpr const char* kUserAgent = "headrace";

/// malloc would map and unmap a larger buffer for each request.
inline constexpr size_t kReceiveBufferBytes = 120 << 10;

struct HttpResponse {
  int status = 0;       ///< It is 0 if there is no whole answer.
  std::string headers;  ///< The lines as they came.
  std::string body;     ///< It is empty if the request's `receive` took the body.
  int64_t received_bytes = 0;
  double waited_seconds = 0;  ///< From the start of its attempt to its first byte.

  /// Which part of the file the body is, by the headers. A size that they do not state is -1.
  int64_t first_byte = 0;
  int64_t file_bytes = -1;

  Failure broken;          ///< Why there is no whole answer.
  bool timed_out = false;  ///< Whether that is because the server took too long.

  [[nodiscard]] bool ok() const { return status / 100 == 2; }
  [[nodiscard]] bool has_content() const { return status == 200 || status == 203 || status == 206; }

  /// Returns the first value of a header, or an empty text. `name` is in lower case.
  [[nodiscard]] std::string_view header(std::string_view name) const;

  /// Returns a header's date in seconds since 1970.
  [[nodiscard]] std::optional<int64_t> date(std::string_view name) const;

  /// Sets `first_byte` and `file_bytes`, once all headers have come.
  void read_extent();

  /// How long the server asks to be left alone, or 0.
  [[nodiscard]] double retry_after_seconds() const;

  /// Sorts an answer that is not `ok` by its status.
  [[nodiscard]] Failure failure() const;
};

struct HttpRequest {
  std::string_view method = "GET";
  Url url;
  std::vector<std::string> headers;  ///< Each is "Name: value".
  std::span<const std::byte> body;

  /// Takes the body of a successful answer piece by piece, in place of `HttpResponse::body`. The
  /// piece lies at `received_bytes` within the body. It returns false to drop the rest.
  std::function<bool(const HttpResponse&, std::span<const std::byte>)> receive;

  /// Whether a second copy may be sent while the first is late. `receive` then gets the pieces of
  /// both, on the caller's thread.
  bool hedged = false;

  bool direct = false;  ///< Whether it is a GET request that should try `DirectGet`.
};

}  // namespace headrace::storage
