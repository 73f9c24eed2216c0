#pragma once

#include <atomic>
#include <string>

#include "core/stopwatch.h"
#include "headrace/adapter/cluster.h"
#include "train/cluster/tunnel.h"

namespace headrace::train {

/// Measures the time since the other end was last heard from. It is thread-safe.
class Silence {
 public:
  void end() { ended_at_ = watch_.seconds(); }
  [[nodiscard]] double seconds() const { return watch_.seconds() - ended_at_; }

 private:
  Stopwatch watch_;
  std::atomic<double> ended_at_ = 0;
};

}  // namespace headrace::train

namespace headrace {

struct NodeLink::State {
  std::string agent;
  std::string address;
  train::Tunnel tunnel;
  train::Silence silence;
  std::atomic<bool> closed = false;
};

}  // namespace headrace
