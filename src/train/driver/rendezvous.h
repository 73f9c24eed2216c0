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
  using Answers = std::vector<std::pair<int64_t, message::StoreReply>>;

  /// The answers that are now due, each with the worker that asked.
  Answers ask(int64_t worker, const message::StoreRequest& question);

 private:
  std::map<std::string, std::string> values_;
  std::map<std::string, std::vector<std::pair<int64_t, int64_t>>> waiting_;  ///< Worker, question.
};

}  // namespace headrace::train
