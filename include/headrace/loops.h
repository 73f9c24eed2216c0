#pragma once

#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "headrace/context.h"

namespace headrace {

/// A range for one `for` loop, which tells its context if the loop is left early.
template <typename T>
class Loop {
 public:
  struct Iterator {
    Loop* loop;

    const T& operator*() const { return *loop->item_; }
    void operator++() { loop->advance(); }
    bool operator==(std::default_sentinel_t /*end*/) const { return !loop->item_; }
  };

  Loop(std::function<std::optional<T>()> next, std::function<void()> leave)
      : next_(std::move(next)), leave_(std::move(leave)) {}
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() {
    if (item_ && std::uncaught_exceptions() == 0) leave_();
  }

  Iterator begin() {
    advance();
    return {this};
  }
  static std::default_sentinel_t end() { return {}; }

 private:
  void advance() {
    item_.reset();
    item_ = next_();
  }

  std::function<std::optional<T>()> next_;
  std::function<void()> leave_;
  std::optional<T> item_;
};

/// The epochs up to `count` that the run has not finished.
inline Loop<int64_t> epochs(Context& context, int64_t count) {
  return {[&context, count] { return context.next_epoch(count); },
          [&context] { context.leave_epochs(); }};
}

/// This rank's batches of one pass over a loader.
inline Loop<Batch> batches(Context& context, const std::string& loader) {
  const int64_t pass = context.begin_pass(loader);
  return {[&context, pass] { return context.next(pass); },
          [&context, pass] { context.leave_pass(pass); }};
}

/// This rank's batches across epochs, until the run has committed `steps`.
inline Loop<Batch> batches(Context& context, const std::string& loader, int64_t steps) {
  const int64_t pass = context.begin_batches(loader, steps);
  return {[&context, pass] { return context.next(pass); },
          [&context, pass] { context.leave_pass(pass); }};
}

}  // namespace headrace
