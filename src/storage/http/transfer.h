#pragma once

#include <curl/curl.h>

#include <array>
#include <exception>
#include <memory>
#include <vector>

#include "storage/http/response_builder.h"
#include "storage/http/settings.h"
#include "storage/http/trust_store.h"

namespace headrace::storage {

/// One attempt at a request, on a libcurl handle that serves many in turn. Every call needs a
/// `CallGuard`.
class Transfer {
 public:
  /// Both must outlive the transfer.
  Transfer(const HttpSettings& settings, TrustStore& trust);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() = default;

  [[nodiscard]] CURL* handle() const { return handle_.get(); }

  /// `request` must live until the handle is no longer driven.
  void prepare(const HttpRequest& request);

  /// Like `prepare`, but the handle only connects to the request's host, and can do nothing else.
  void prepare_to_connect(const HttpRequest& request);

  /// Whether any bytes were sent or received since the last call.
  bool progressed();

  /// Returns the answer once libcurl has ended with `code`. Throws what `receive` threw.
  HttpResponse finish(CURLcode code);

 private:
  template <typename Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(handle_.get(), option, value);
  }

  /// Runs a callback's work, whose exceptions must not pass through libcurl.
  template <typename Work>
  bool shielded(const Work& work) noexcept;

  void set_tls();
  void set_method(const HttpRequest& request);
  [[nodiscard]] Failure describe(CURLcode code) const;

  const HttpSettings& settings_;
  TrustStore& trust_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  std::vector<curl_slist> header_list_;

  const HttpRequest* request_ = nullptr;
  ResponseBuilder builder_;
  std::exception_ptr exception_;
  bool cut_ = false;  ///< Whether the rest of the body was dropped on purpose.
  curl_off_t sent_bytes_ = 0;
};

}  // namespace headrace::storage
