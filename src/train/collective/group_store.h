#pragma once

#include <algorithm>
#include <thread>

#include "core/stopwatch.h"
#include "headrace/adapter/worker.h"
#include "train/worker/driver_client.h"

namespace headrace::train {

/// The client of one generation's key-value store, which the driver serves. Any call may throw
/// Regroup.
class DriverGroupStore : public GroupStore {
 public:
  DriverGroupStore(DriverClient& driver, const message::Enter& enter)
      : driver_(driver),
        generation_(enter.generation),
        rank_(enter.rank),
        world_size_(enter.world_size) {}

  [[nodiscard]] int64_t rank() const override { return rank_; }
  [[nodiscard]] int64_t world_size() const override { return world_size_; }

  void set(const std::string& key, const std::string& value) override { ask(Op::kSet, key, value); }

  std::optional<std::string> get(const std::string& key, bool wait) override {
    return ask(wait ? Op::kWait : Op::kGet, key, "");
  }

  int64_t add(const std::string& key, int64_t amount) override {
    return std::stoll(ask(Op::kAdd, key, std::to_string(amount)).value_or("0"));
  }

  void wait_for(const std::function<bool()>& done) override {
    const DriverClient::Waiting waiting(driver_);
    // A long wait is for a slow or a lost peer, and should leave the CPU to the loaders.
    for (const Stopwatch watch; !done();) {
      driver_.check(generation_);
      std::this_thread::sleep_for(
          std::chrono::duration<double>(std::clamp(watch.seconds() / 32, 20e-6, 2e-3)));
    }
    // An aborted collective also counts as done, so check again.
    driver_.check(generation_);
  }

 private:
  using Op = message::StoreRequest::Op;

  std::optional<std::string> ask(Op op, const std::string& key, const std::string& value) {
    return driver_.ask(generation_, {.op = op, .key = key, .value = value});
  }

  DriverClient& driver_;
  int64_t generation_;
  int64_t rank_;
  int64_t world_size_;
};

}  // namespace headrace::train
