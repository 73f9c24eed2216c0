#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "order/epoch_order.h"
#include "order/row_picker.h"

namespace headrace::order {

/// Brings rows of like length together. It is part of the cursor's format.
///
/// The positions of the shuffle are cut into groups of up to 4,096 steps. A group is sorted by
/// length and cut into steps again, and these are shuffled. An epoch's short last step is a group
/// of its own, so `drop_last` drops rows of any length.
class LengthOrder : public RowPicker {
 public:
  /// `lengths` has an item for each id. It and `block_starts` must outlive this. No group crosses a
  /// change in the size of the `steps`.
  LengthOrder(const OrderSpec& spec, std::span<const int64_t> block_starts,
              std::span<const float> lengths, std::vector<RampStage> steps);

  void pick(int64_t epoch, Range positions, const PickedRows& out) const override;

 private:
  using Ids = std::shared_ptr<const std::vector<int64_t>>;

  struct Group {
    Range positions;
    int64_t step_rows;
  };

  [[nodiscard]] Group group_at(int64_t position) const;
  [[nodiscard]] std::vector<int64_t> sorted_ids(int64_t epoch, const Group& group) const;
  [[nodiscard]] Ids ids_of(int64_t epoch, const Group& group) const;

  RecentOrders shuffles_;
  std::span<const float> lengths_;
  std::vector<RampStage> steps_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<int64_t, int64_t>, Ids> recent_;  ///< By epoch and first position.
};

}  // namespace headrace::order
