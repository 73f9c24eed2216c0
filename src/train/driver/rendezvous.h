#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "train/ipc/messages.h"

namespace headrace::train {

/// One generation's key-value store, which the driver keeps.
class Rendezvous {
 public:
  using Replies = std::vector<std::pair<int64_t, message::StoreReply>>;

  /// Handles a request. Returns the replies that can now be sent, each with the worker that asked.
  Replies ask(int64_t worker, const message::StoreRequest& request);

 private:
  std::map<std::string, std::string> values_;
  /// By key, the worker and the request number of each request that waits for that key.
  std::map<std::string, std::vector<std::pair<int64_t, int64_t>>> waiting_;
};

}  // namespace headrace::train
