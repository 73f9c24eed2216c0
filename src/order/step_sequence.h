#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>

#include "order/epoch_order.h"
#include "order/schedule.h"

namespace headrace::order {

/// The steps that one rank goes through from a starting point, across all later epochs.
/// Thread-safe.
///
/// A global step numbers them without a break between epochs. Global step 0 is step 0 of the
/// starting epoch, which need not be epoch 0.
class StepSequence {
 public:
  static constexpr int64_t kEndless = std::numeric_limits<int64_t>::max();

  struct Start {
    int64_t epoch = 0;
    int64_t step = 0;
    int64_t end_epoch = kEndless;  ///< Nothing is prepared for this epoch or later ones.
  };

  /// An epoch must have at least one step. `block_starts` must outlive the sequence.
  StepSequence(const Schedule& schedule, const OrderSpec& spec,
               std::span<const int64_t> block_starts, Start start)
      : schedule_(schedule), orders_(spec, block_starts), start_(start) {}

  [[nodiscard]] const Schedule& schedule() const { return schedule_; }
  [[nodiscard]] const OrderSpec& spec() const { return orders_.spec(); }
  [[nodiscard]] const Start& start() const { return start_; }

  [[nodiscard]] int64_t epoch_of(int64_t global_step) const {
    return start_.epoch + (global_step / schedule_.steps());
  }
  [[nodiscard]] int64_t step_of(int64_t global_step) const {
    return global_step % schedule_.steps();
  }
  [[nodiscard]] bool has(int64_t global_step) const {
    return epoch_of(global_step) < start_.end_epoch;
  }

  [[nodiscard]] std::shared_ptr<const EpochOrder> order(int64_t epoch) const {
    return orders_.of(epoch);
  }

 private:
  Schedule schedule_;
  RecentOrders orders_;
  Start start_;
};

}  // namespace headrace::order
