#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "storage/http/direct_get.h"
#include "storage/http/transfer.h"
#include "storage/remote/throttle.h"

namespace headrace::storage {

/// A kept connection to one host, for one request at a time. The caller's own thread drives it, so
/// a request costs no hand-over between threads, and many cores share the work of TLS. Making or
/// destroying it needs a `CallGuard`.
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

 private:
  // These need a `CallGuard`. The first attempt may be a direct one, and the others are transfers.
  void start_first_attempt(const HttpRequest& request);
  void start_transfer(const HttpRequest& request);
  void add_to_multi(const Transfer& transfer);
  std::optional<HttpResponse> advance(const HttpRequest& request);
  std::optional<HttpResponse> follow_direct(const HttpRequest& request, DirectGet::State state);
  void end_attempts();
  void close_direct();

  [[nodiscard]] size_t attempts() const {
    return transfers_under_way_ + (direct_under_way_ ? 1 : 0);
  }
  [[nodiscard]] bool needs_multi() const {
    return transfers_under_way_ > 0 || (direct_under_way_ && !direct_);
  }
  bool progressed();
  void wait_for_sockets(double seconds);

  const HttpSettings& settings_;
  TrustStore& trust_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  std::vector<std::unique_ptr<Transfer>> transfers_;
  size_t transfers_under_way_ = 0;

  std::unique_ptr<Transfer> connector_;  ///< It makes the socket of `direct_`, and then holds it.
  std::optional<DirectGet> direct_;
  bool direct_under_way_ = false;
  bool direct_readable_ = false;
  bool may_go_direct_ = true;  ///< It is false once the host's successes were declined.
};

}  // namespace headrace::storage
