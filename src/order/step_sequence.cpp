#include "order/step_sequence.h"

namespace headrace::order {

std::shared_ptr<const EpochOrder> StepSequence::order(int64_t epoch) const {
  constexpr size_t kEpochsKept = 3;
  const std::scoped_lock lock(mutex_);
  if (const auto found = recent_.find(epoch); found != recent_.end()) return found->second;
  if (recent_.size() == kEpochsKept) recent_.erase(recent_.begin());
  return recent_[epoch] = std::make_shared<EpochOrder>(spec_, block_starts_, epoch);
}

}  // namespace headrace::order
