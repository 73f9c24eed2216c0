#pragma once

#include <algorithm>
#include <thread>

#include "core/stopwatch.h"
#include "headrace/adapter/worker.h"
#include "train/worker/driver_client.h"

namespace headrace::train {

/// One generation's rendezvous and waits, over a worker's link. Any call may throw Regroup.
class DriverGroupStore : public GroupStore {
 public:
  DriverGroupStore(DriverClient& link, const message::Enter& enter)
      : link_(link),
        generation_(enter.generation),
        rank_(enter.rank),
        world_size_(enter.world_size) {}

  [[nodiscard]] int64_t rank() const override { return rank_; }
  [[nodiscard]] int64_t world_size() const override { return world_size_; }

  void set(const std::string& key, const std::string& value) override {
    ask(Verb::kSet, key, value);
  }

  std::optional<std::string> get(const std::string& key, bool wait) override {
    return ask(wait ? Verb::kWait : Verb::kGet, key, "");
  }

  int64_t add(const std::string& key, int64_t amount) override {
    return std::stoll(ask(Verb::kAdd, key, std::to_string(amount)).value_or("0"));
  }

  void wait_for(const std::function<bool()>& done) override {
    const DriverClient::Waiting waiting(link_);
    // A long wait is for a slow or a lost peer, and should leave the CPU to the loaders.
    for (const Stopwatch watch; !done();) {
      link_.check(generation_);
      std::this_thread::sleep_for(
          std::chrono::duration<double>(std::clamp(watch.seconds() / 32, 20e-6, 2e-3)));
    }
    // A collective that was aborted looks done.
    link_.check(generation_);
  }

 private:
  using Verb = message::StoreRequest::Verb;

  std::optional<std::string> ask(Verb verb, const std::string& key, const std::string& value) {
    return link_.ask(generation_, {.verb = verb, .key = key, .value = value});
  }

  DriverClient& link_;
  int64_t generation_;
  int64_t rank_;
  int64_t world_size_;
};

}  // namespace headrace::train
