#include "train/driver/rendezvous.h"

#include <cstdlib>

namespace headrace::train {

Rendezvous::Answers Rendezvous::ask(int64_t worker, const message::StoreRequest& question) {
  using Verb = message::StoreRequest::Verb;
  const std::string& key = question.key;
  if (question.verb == Verb::kSet) values_[key] = question.value;
  if (question.verb == Verb::kAdd) {
    const auto number = [](const std::string& text) {
      return std::strtoull(text.c_str(), nullptr, 10);
    };
    values_[key] =
        std::to_string(static_cast<int64_t>(number(values_[key]) + number(question.value)));
  }
  const auto found = values_.find(key);
  if (found == values_.end() && question.verb == Verb::kGet) return {{worker, {question.number}}};
  waiting_[key].emplace_back(worker, question.number);
  if (found == values_.end()) return {};
  Answers answers;
  const auto askers = waiting_.extract(key);
  for (const auto& [asker, number] : askers.mapped()) {
    answers.emplace_back(asker, message::StoreReply{number, found->second});
  }
  return answers;
}

}  // namespace headrace::train
