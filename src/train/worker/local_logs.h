#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "train/run_state.h"

namespace headrace::train {

/// Weighted sums that a rank has logged and not yet shared. Values that are still on a device are
/// read as late as possible, since reading waits for the device.
class LocalLogs {
 public:
  void add(const std::string& name, double value) { merge(known_, {{name, {value, 1}}}); }
  void add(std::string name, std::function<double()> read) {
    unread_.push_back({std::move(name), std::move(read), 1});
    if (unread_.size() > kMaxUnread) read_all();
  }

  /// Adds everything to `into`, times `weight`, and clears it here.
  void move_to(LocalLogs& into, double weight) {
    into.weightless_ |= weight == 0 && !empty();
    merge(into.known_, known_, weight);
    for (Unread& it : unread_) {
      if (weight > 0) into.unread_.push_back({it.name, std::move(it.read), it.weight * weight});
    }
    clear();
    if (into.unread_.size() > kMaxUnread) into.read_all();
  }

  Logged take() {
    read_all();
    weightless_ = false;
    return take_known();
  }
  Logged take_known() { return std::exchange(known_, {}); }

  void clear() { *this = {}; }
  [[nodiscard]] bool empty() const { return known_.empty() && unread_.empty() && !weightless_; }

 private:
  static constexpr size_t kMaxUnread = 4096;

  struct Unread {
    std::string name;
    std::function<double()> read;
    double weight = 1;
  };

  void read_all() {
    for (const Unread& it : std::exchange(unread_, {})) {
      merge(known_, {{it.name, {it.read(), 1}}}, it.weight);
    }
  }

  Logged known_;
  std::vector<Unread> unread_;
  /// What a rank without rows logs counts for nothing, but shows that the others have logged too.
  bool weightless_ = false;
};

}  // namespace headrace::train
