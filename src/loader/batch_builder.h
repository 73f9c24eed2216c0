#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "dataset/executor.h"
#include "order/step_sequence.h"
#include "shuffle/row_provider.h"

namespace headrace::loader {

/// How batches are made from a supply's rows. Immutable.
struct BatchSpec {
  dataset::Executor executor;
  std::shared_ptr<const Schema> schema;
  std::shared_ptr<const formats::Source> source;  ///< To name rows in errors.
  BufferPool pool;                                ///< For batches.
  int64_t piece_rows;
  bool skip_bad_rows;
};

struct SkippedRow {
  int64_t index;  ///< In the batch, had none been skipped.
  int64_t id;
  std::string reason;
};

struct FinishedStep {
  Batch batch;
  std::vector<SkippedRow> skipped;
};

/// One batch being made. Different threads may fill different pieces at once.
class BatchBuilder {
 public:
  /// `recipe` and `sequence` outlive the draft.
  BatchBuilder(const BatchSpec& recipe, const order::StepSequence& sequence, int64_t tick);

  /// At least one, even for an empty slice.
  [[nodiscard]] int64_t pieces() const;

  /// `pool` is the calling thread's, for what does not outlast the call.
  void fill(int64_t piece, shuffle::RowProvider& provider, const BufferPool& pool,
            dataset::StageMetrics& metrics);

  /// Once every piece is filled.
  FinishedStep finish();

 private:
  void allocate();
  void transform(std::span<const Column> inputs, Range rows, const BufferPool& pool);
  [[nodiscard]] std::vector<Column> destinations(Range rows) const;
  void keep_cells(size_t column, const Column& from, Range rows);
  void close_holes();

  const BatchSpec& recipe_;
  const order::StepSequence& sequence_;
  int64_t epoch_;
  std::vector<order::LaneRun> runs_;
  std::mutex mutex_;  ///< For allocating the batch, its owners, and the skipped rows.
  std::atomic<bool> allocated_ = false;
  std::shared_ptr<const order::EpochOrder> order_;
  FinishedStep step_;
};

}  // namespace headrace::loader
