#pragma once

#include <memory>

#include "core/thread/locked_cache.h"
#include "storage/http/message.h"
#include "storage/http/settings.h"
#include "storage/http/trust_store.h"

namespace headrace::storage {

/// Sends requests to any hosts on kept connections, as fast as each host takes them. Thread-safe. A
/// forked child makes its own connections.
class HttpClient {
 public:
  /// Returns the client that is in use for these settings, or a new one.
  static std::shared_ptr<HttpClient> shared(const HttpSettings& settings);

  explicit HttpClient(HttpSettings settings);
  ~HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;

  /// Tries once, and follows no redirect. A failure of the network is an answer with status 0. It
  /// can be cancelled.
  HttpResponse send(const HttpRequest& request);

 private:
  struct Hosts;

  HttpSettings settings_;
  TrustStore trust_;
  LockedCache<Hosts> hosts_;
};

}  // namespace headrace::storage
