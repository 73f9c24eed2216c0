#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/thread/locked_cache.h"

namespace headrace::storage {

/// Returns the client that is in use under `key`, or else the one that `make` returns. `make` runs
/// under a lock, so it must not wait for a network.
template <typename Client, typename Make>
std::shared_ptr<Client> shared_client(const std::string& key, const Make& make) {
  // It is never freed, because abandoned requests may outlive the static objects.
  static const auto* const clients = new LockedCache<std::map<std::string, std::weak_ptr<Client>>>;
  return clients->with([&](auto& known) {
    std::erase_if(known, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<Client> client = known[key].lock();
    if (!client) known[key] = client = make();
    return client;
  });
}

}  // namespace headrace::storage
