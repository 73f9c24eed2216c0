#include "train/driver/rendezvous.h"

#include <cstdlib>

namespace headrace::train {

Rendezvous::Replies Rendezvous::ask(int64_t worker, const message::StoreRequest& request) {
  using Op = message::StoreRequest::Op;
  const std::string& key = request.key;
  if (request.op == Op::kSet) values_[key] = request.value;
  if (request.op == Op::kAdd) {
    const auto number = [](const std::string& text) {
      return std::strtoull(text.c_str(), nullptr, 10);
    };
    values_[key] =
        std::to_string(static_cast<int64_t>(number(values_[key]) + number(request.value)));
  }
  const auto found = values_.find(key);
  if (found == values_.end() && request.op == Op::kGet) return {{worker, {request.number}}};
  waiting_[key].emplace_back(worker, request.number);
  if (found == values_.end()) return {};
  Replies replies;
  const auto askers = waiting_.extract(key);
  for (const auto& [asker, number] : askers.mapped()) {
    replies.emplace_back(asker, message::StoreReply{number, found->second});
  }
  return replies;
}

}  // namespace headrace::train
