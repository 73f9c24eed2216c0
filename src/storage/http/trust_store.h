#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "storage/remote/call_guard.h"

namespace headrace::storage {

/// The certificate authorities that a client's connections trust. libcurl would parse them for each
/// connection, which takes far longer than the handshake. Thread-safe.
class TrustStore {
 public:
  /// An empty `ca_file` stands for the system's authorities.
  explicit TrustStore(std::string ca_file);
  ~TrustStore();
  TrustStore(const TrustStore&) = delete;
  TrustStore& operator=(const TrustStore&) = delete;

  /// Has an `SSL_CTX` verify with these authorities, which the first call loads. Throws IoError if
  /// it cannot. The caller must hold a `CallGuard`.
  void install(void* ssl_context);

 private:
  struct Store;

  std::string ca_file_;
  std::mutex mutex_;
  std::unique_ptr<Store, GuardedDelete> store_;
};

}  // namespace headrace::storage
