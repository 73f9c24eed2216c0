#pragma once

#include <cstdint>
#include <span>

#include "core/arithmetic.h"

namespace headrace::order {

/// The rows at some consecutive positions. Only a mix writes more than `ids`.
struct PickedRows {
  std::span<int64_t> ids;      ///< In the plan's source.
  std::span<int32_t> sources;  ///< Each row's source in the mix.
  std::span<int64_t> counts;   ///< How many rows its source had given before it.
};

/// An order that is not a shuffle of blocks and windows, and so takes the place of `EpochOrder`. It
/// has one lane. Thread-safe.
class RowPicker {
 public:
  virtual ~RowPicker() = default;

  virtual void pick(int64_t epoch, Range positions, const PickedRows& out) const = 0;
};

}  // namespace headrace::order
