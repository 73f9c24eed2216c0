#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dataset/plan.h"
#include "order/mix_order.h"

namespace headrace::dataset {

/// The sources of a mix, as rows of the plan's source. Immutable once a plan holds it.
struct Mixture {
  struct Source {
    std::string name;
    std::string fingerprint;
    int64_t row_bytes = 0;       ///< As in a manifest.
    int32_t key = 0;             ///< Its index in `keys`. The classes of a balanced part share one.
    std::vector<double> shares;  ///< By stage.
    std::shared_ptr<const Plan> arrays;  ///< Set if its rows come from arrays, whose values count.
    Buffer members;                      ///< It owns those of the source's `rows`.
  };

  int64_t epoch_rows = 0;
  std::vector<Value> keys;
  std::vector<int64_t> stages;
  std::vector<Source> sources;
  std::vector<order::SourceRows> rows;  ///< By source.

  /// Sets the stages and the rows of an epoch, and returns each key's shares. `sizes` are the rows
  /// of each key, and `defaults` their weights if the options have none. Throws ArgumentError.
  std::vector<std::vector<double>> weigh(const MixOptions& options, std::span<const int64_t> sizes,
                                         std::span<const int64_t> defaults);

  /// Returns the cursor at the start of the mix. A setting that is zero takes each source's
  /// default.
  [[nodiscard]] Cursor first_cursor(Shuffle shuffle, uint64_t seed, int64_t lanes,
                                    int64_t window_rows) const;

  /// Turns the indices of sources into those of their keys.
  void to_keys(std::span<int32_t> indices) const;
};

/// Returns the name of a key in a cursor.
std::string name_of_key(const Value& key);

/// Throws an ArgumentError if the plan is a mix, whose rows `verb` could not change.
void require_unmixed(const Plan& plan, std::string_view verb);

}  // namespace headrace::dataset
