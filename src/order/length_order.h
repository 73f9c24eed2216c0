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
/// The positions of the shuffle are cut into groups of up to 256 steps. A group is sorted by length
/// and cut into steps again, and these are shuffled. An epoch's short last step is a group of its
/// own, so `drop_last` drops rows of any length.
class LengthOrder : public RowPicker {
 public:
  /// `lengths` has an item for each id. It and `block_starts` must outlive this.
  LengthOrder(const OrderSpec& spec, std::span<const int64_t> block_starts,
              std::span<const uint32_t> lengths, int64_t step_rows);

  void pick(int64_t epoch, Range positions, const PickedRows& out) const override;

 private:
  using Ids = std::shared_ptr<const std::vector<int64_t>>;

  [[nodiscard]] Range group_at(int64_t position) const;
  [[nodiscard]] Ids ids_of(int64_t epoch, Range group) const;

  OrderSpec spec_;
  RecentOrders shuffles_;
  std::span<const uint32_t> lengths_;
  int64_t step_rows_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<int64_t, int64_t>, Ids> recent_;  ///< By epoch and first position.
};

}  // namespace headrace::order
