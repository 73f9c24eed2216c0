#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "order/epoch_order.h"
#include "order/mix_pattern.h"
#include "order/row_picker.h"

namespace headrace::order {

/// Says where the rows of a mix's source are among the ids of the plan's source.
struct SourceRows {
  std::vector<int64_t> block_starts;  ///< As in a manifest, over the source's own rows.

  /// The source's id of each row. If it is empty, rows and ids are the same.
  std::span<const int64_t> members;

  int64_t first_id = 0;  ///< The plan's id of the source's id 0.

  [[nodiscard]] int64_t rows() const { return block_starts.back(); }
};

/// Computes which row is at each position of a mix. Each source is read in passes, and a pass is an
/// epoch of the source's own order.
class MixOrder : public RowPicker {
 public:
  /// `rows` has an item for each of the cursor's first sources, and must outlive this. Any others
  /// have left the mix.
  MixOrder(const Cursor& cursor, std::span<const SourceRows> rows);

  void pick(int64_t epoch, Range positions, const PickedRows& out) const override;

  /// Returns how many rows each source has given before a position.
  [[nodiscard]] std::vector<int64_t> counts(int64_t epoch, int64_t position) const;

  [[nodiscard]] const OrderSpec& spec(int32_t source) const {
    return sources_[source].passes->spec();
  }

  /// Turns the ids that `pick` wrote into those of their own sources, and writes the keys of the
  /// rows' random draws.
  void identify(const PickedRows& rows, std::span<int64_t> draw_ids) const;

 private:
  struct Source {
    uint64_t key = 0;
    int64_t offset = 0;
    std::unique_ptr<RecentOrders> passes;
  };

  /// Finds the ids of the source's rows from `count` on.
  void find_ids(int32_t source, int64_t count, std::span<int64_t> ids) const;

  std::span<const SourceRows> rows_;
  int64_t epoch_rows_;
  int64_t shift_;
  MixPattern pattern_;
  std::vector<Source> sources_;
};

}  // namespace headrace::order
