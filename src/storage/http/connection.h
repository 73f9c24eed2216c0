#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "storage/http/transfer.h"
#include "storage/remote/throttle.h"

namespace headrace::storage {

/// A kept connection, for one request at a time. The caller's own thread drives it, so a request
/// costs no hand-over between threads, and many cores share the work of TLS. Making or destroying
/// it needs a `CallGuard`.
class Connection {
 public:
  /// Both must outlive the connection.
  Connection(const HttpSettings& settings, TrustStore& trust);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  /// Sends the request, and hedges it as `slot` allows. It can be cancelled. After an exception,
  /// the connection must be destroyed before the request is.
  HttpResponse exchange(const HttpRequest& request, Throttle::Slot& slot);

  /// How long the last answer took to begin.
  [[nodiscard]] double waited_seconds() const { return waited_seconds_; }

 private:
  // These need a `CallGuard`.
  void start_attempt(const HttpRequest& request);
  std::optional<HttpResponse> advance();
  void drop_attempts();

  bool progressed();

  const HttpSettings& settings_;
  TrustStore& trust_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  std::vector<std::unique_ptr<Transfer>> transfers_;
  size_t attempts_ = 0;  ///< How many of `transfers_` are under way.
  double waited_seconds_ = 0;
};

}  // namespace headrace::storage
