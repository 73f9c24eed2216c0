#include "loader/mixing_watch.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fingerprint.h"
#include "headrace/warning.h"

namespace headrace::loader {
namespace {

constexpr int64_t kMaxWatchedRows = 128;
constexpr size_t kMaxWatchedColumns = 32;

// With fewer than these, chance could make a mixed column look sorted.
constexpr int64_t kMinJudgedBatches = 8;
constexpr int64_t kMinJudgedRows = 256;
constexpr double kMinJudgedValues = 1.9;

bool may_hold_classes(const Field& field) {
  return field.kind == Kind::kString || (field.kind == Kind::kArray && field.shape.empty() &&
                                         field.dtype < DType::kFloat16 && field.time_type.empty());
}

/// Every one of the first 16 batches, and then eight until their number has doubled.
bool is_watched_batch(int64_t number) {
  return number < 16 ||
         static_cast<uint64_t>(number) % (std::bit_floor(static_cast<uint64_t>(number)) / 8) == 0;
}

uint64_t hash_of_row(const Column& column, const Field& field, int64_t row) {
  if (field.ragged()) return hash_bytes(column.cells[row]);
  return hash_bytes(
      column.values.as<const std::byte>().subspan(row * field.row_bytes(), field.row_bytes()));
}

std::string mixing_remedy(const order::Schedule& schedule, const formats::Manifest& manifest) {
  if (manifest.random_access)
    return "Use shuffle='global', which needs no memory or disk for these files";
  // A rank's lanes follow each other, so more of them help only if each lies in another block.
  const bool lanes_help = manifest.blocks() >= schedule.global_batch_size &&
                          schedule.global_batch_size >= 4 * schedule.lanes;
  return fmt::format("Use shuffle='global'{}, or write the files in a random order",
                     lanes_help ? fmt::format(", or lanes={} with a smaller window_rows",
                                              schedule.global_batch_size)
                                : "");
}

}  // namespace

void MixingWatch::start(const Batch& batch) {
  rows_ = std::min(batch.rows, kMaxWatchedRows);
  for (size_t i = 0; i < batch.schema->size(); ++i) {
    if (may_hold_classes((*batch.schema)[i])) tallies_.push_back({.column = i});
  }
  // A wide table has its label among its first or its last columns.
  constexpr auto kHalf = static_cast<ptrdiff_t>(kMaxWatchedColumns / 2);
  if (tallies_.size() > kMaxWatchedColumns)
    tallies_.erase(tallies_.begin() + kHalf, tallies_.end() - kHalf);
}

void MixingWatch::count(const Batch& batch, Tally& tally) const {
  std::vector<uint64_t> values(rows_);
  for (int64_t i = 0; i < rows_; ++i) {
    values[i] = hash_of_row(batch.columns[tally.column], (*batch.schema)[tally.column],
                            i * batch.rows / rows_);
    ++tally.rows_by_value[values[i]];
  }
  std::ranges::sort(values);
  tally.distinct += std::ranges::unique(values).begin() - values.begin();
}

double MixingWatch::distinct_if_mixed(const Tally& tally) const {
  const auto all = static_cast<double>(counted_batches_ * rows_);
  double distinct = 0;
  for (const auto& [value, rows] : tally.rows_by_value)
    distinct += 1 - std::pow(1 - (static_cast<double>(rows) / all), rows_);
  return distinct;
}

void MixingWatch::observe(const Batch& batch, const order::Schedule& schedule,
                          const formats::Manifest& manifest) {
  if (rows_ == 0 && batch.rows > 0) start(batch);
  if (tallies_.empty() || batch.rows < rows_ || !is_watched_batch(batches_++)) return;
  for (Tally& tally : tallies_) count(batch, tally);
  ++counted_batches_;
  // No order could double the distinct values of these.
  std::erase_if(tallies_, [&](const Tally& tally) {
    return 4 * tally.distinct > 3 * counted_batches_ * rows_;
  });
  if (counted_batches_ < kMinJudgedBatches || counted_batches_ * rows_ < kMinJudgedRows) return;
  for (const Tally& tally : tallies_) {
    const double seen = static_cast<double>(tally.distinct) / static_cast<double>(counted_batches_);
    const double mixed = distinct_if_mixed(tally);
    if (mixed < kMinJudgedValues || seen - 1 >= (mixed - 1) / 2) continue;
    warn(fmt::format(
        "shuffle='window' is too small to mix '{}', which is sorted by '{}': {} rows of a batch "
        "have {:.1f} of its values, and well mixed ones would have {:.1f} or more. {}",
        manifest.title, (*batch.schema)[tally.column].name, rows_, seen, mixed,
        mixing_remedy(schedule, manifest)));
    tallies_.clear();
    return;
  }
}

}  // namespace headrace::loader
