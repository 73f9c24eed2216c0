#pragma once

#include <memory>
#include <string>

#include "dataset/plan.h"
#include "headrace/cursor.h"
#include "order/mix_order.h"

namespace headrace::loader {

/// The order of a mix or of rows grouped by length. For any other order, both are null.
struct PickedOrder {
  std::shared_ptr<const order::RowPicker> picker;
  const order::MixOrder* mix = nullptr;  ///< The same object, if it is a mix.
};

/// The float32 length of each row, for `group_by_length`.
struct RowLengths {
  Buffer lengths;
  std::string hash;
};

/// Throws an ArgumentError unless the plan's rows can be grouped by that column.
void check_length_column(const Plan& plan, const std::string& column);

/// Reads the column, unless the host cache has its lengths. A bad row has the length 0.
RowLengths row_lengths(const Plan& plan, const std::string& column);

/// `plan` and `lengths` must outlive the result.
PickedOrder picked_order(const Plan& plan, const Cursor& cursor, const RowLengths& lengths);

}  // namespace headrace::loader
