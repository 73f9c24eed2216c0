#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "formats/source.h"
#include "headrace/batch.h"
#include "order/schedule.h"

namespace headrace::loader {

/// Warns once if a window shuffle does not mix the data. That depends on how the files are sorted,
/// which only their values show. So it compares the number of distinct values that a batch has in
/// each column of integers or texts with the number that the same rows would give if well mixed.
class MixingWatch {
 public:
  /// It looks at ever fewer batches, and at only some of their rows, so its cost is bounded.
  void observe(const Batch& batch, const order::Schedule& schedule,
               const formats::Manifest& manifest);

 private:
  struct Tally {
    size_t column = 0;
    std::unordered_map<uint64_t, int64_t> rows_by_value;
    int64_t distinct = 0;  ///< The sum over the batches that were looked at.
  };

  void start(const Batch& batch);
  void count(const Batch& batch, Tally& tally) const;
  [[nodiscard]] double distinct_if_mixed(const Tally& tally) const;

  int64_t batches_ = 0;
  int64_t counted_batches_ = 0;
  int64_t rows_ = 0;  ///< That are looked at in one batch.
  std::vector<Tally> tallies_;
};

}  // namespace headrace::loader
