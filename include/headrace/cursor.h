#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/fields.h"

namespace headrace {

enum class Shuffle : uint8_t {
  kNone,    ///< File order.
  kBlocks,  ///< Blocks permuted, rows in order.
  kWindow,  ///< Blocks permuted, then rows permuted within windows of several lanes.
  kGlobal,  ///< All rows permuted.
};

/// "none", "blocks", "window" or "global".
std::string_view name_of(Shuffle shuffle);

/// The inverse of `name_of`. Throws ArgumentError.
Shuffle parse_shuffle(std::string_view name);

/// Everything but the data that decides which row sits where.
struct OrderSpec {
  Shuffle shuffle = Shuffle::kNone;
  uint64_t seed = 0;
  int64_t lanes = 1;
  int64_t window_rows = 1;

  bool operator==(const OrderSpec&) const = default;
};
HEADRACE_FIELDS(OrderSpec, shuffle, seed, lanes, window_rows)

/// What a cursor holds of one source of a mix.
struct MixedSource {
  std::string name;
  int64_t rows = 0;
  std::string fingerprint;
  int64_t lanes = 1;
  int64_t window_rows = 1;
  std::vector<int64_t> weights;  ///< By stage. All are zero if the source has left the mix.

  /// How many more rows it has given than these weights account for.
  int64_t offset = 0;

  bool operator==(const MixedSource&) const = default;
};
HEADRACE_FIELDS(MixedSource, name, rows, fingerprint, lanes, window_rows, weights, offset)

/// With an epoch and a position, this gives the place of each source of a mix. A turn is a position
/// that is counted on across epochs.
struct MixState {
  std::vector<MixedSource> sources;  ///< It is empty for any other dataset.
  std::vector<int64_t> stages;       ///< The turns from which the weights hold. The first is 0.
  int64_t shift = 0;                 ///< The turns that epochs of another length have added.

  bool operator==(const MixState&) const = default;
};
HEADRACE_FIELDS(MixState, sources, stages, shift)

/// Steps that start at `position` or later have so many rows.
struct RampStage {
  int64_t position = 0;
  int64_t global_batch_size = 0;

  bool operator==(const RampStage&) const = default;
};
HEADRACE_FIELDS(RampStage, position, global_batch_size)

/// What a cursor holds of `LoaderOptions::group_by_length`.
struct LengthGroups {
  std::string column;  ///< It is empty if rows are not grouped.

  // These matter only in the middle of an epoch.
  std::string lengths;           ///< A hash of all rows' lengths.
  std::vector<RampStage> steps;  ///< Those that the epoch was to have when it began.

  bool operator==(const LengthGroups&) const = default;
};
HEADRACE_FIELDS(LengthGroups, column, lengths, steps)

/// A loader's whole state. It is the same on every rank and fits any world size.
struct Cursor {
  /// A cursor that needs nothing of version 2 is written as version 1.
  static constexpr int kVersion = 2;

  int64_t epoch = 0;
  int64_t position = 0;           ///< Rows of the epoch that all ranks together have been given.
  int64_t global_batch_size = 0;  ///< Zero until the first step has frozen it.
  OrderSpec order;
  int64_t rows = 0;
  std::string fingerprint;  ///< Of the files' relative names, sizes and row counts.

  /// A hash of the values, if the rows come from arrays. A cursor without it fits any values.
  std::string content;

  MixState mix;
  LengthGroups length_groups;

  /// How many more steps the epoch has had than `position` and the global batch suggest.
  int64_t extra_steps = 0;

  /// The global batch before `Loader::set_global_batch_size` first changed it, or else 0.
  int64_t first_batch_size = 0;

  bool operator==(const Cursor&) const = default;

  /// The number of steps that the epoch has had.
  [[nodiscard]] int64_t step() const;

  /// Makes the steps from here on so large.
  void change_global_batch_size(int64_t new_rows);

  [[nodiscard]] std::string to_json() const;

  /// Throws CursorError.
  static Cursor from_json(std::string_view text);
};
HEADRACE_FIELDS(Cursor, epoch, position, global_batch_size, order, rows, fingerprint, content, mix,
                length_groups, extra_steps, first_batch_size)

}  // namespace headrace
