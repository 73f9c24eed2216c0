#pragma once

#include <curl/curl.h>

#include <string>

#include "storage/http/response_builder.h"

namespace headrace::storage {

/// A fast path for GET requests, on a connection that libcurl has made and still encrypts. For a
/// small file, setting up one of libcurl's transfers takes more CPU time than the kernel's share of
/// the request. This takes only answers of HTTP/1.1 that state their length, and declines all
/// others. Every call needs a `CallGuard`.
class DirectGet {
 public:
  enum class State {
    kWaiting,
    kDone,
    kDeclined,  ///< Nothing of a body was taken, and libcurl should send the request again.
  };

  /// `connection` is a handle that has connected with CURLOPT_CONNECT_ONLY.
  explicit DirectGet(CURL* connection);

  [[nodiscard]] curl_socket_t socket() const { return socket_; }

  /// `request` must live until the answer is done or declined.
  State send(const HttpRequest& request);

  /// Takes what has arrived, without waiting.
  State receive();

  /// After `kDone`, this has the answer, which may be a broken one.
  ResponseBuilder& builder() { return builder_; }

  /// Whether the last answer was read to its end, and the server keeps the connection open.
  [[nodiscard]] bool reusable() const { return reusable_; }

 private:
  State take(std::string_view bytes);
  State take_head(std::string_view head);

  CURL* connection_;
  curl_socket_t socket_ = CURL_SOCKET_BAD;
  ResponseBuilder builder_;
  std::string partial_head_;
  int64_t body_bytes_left_ = -1;  ///< It is negative until all headers have come.
  bool keeps_open_ = false;
  bool reusable_ = false;
};

}  // namespace headrace::storage
