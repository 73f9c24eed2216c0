#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "dataset/executor.h"
#include "dataset/plan.h"
#include "headrace/loader_options.h"
#include "loader/picked/picked_order.h"
#include "order/step_sequence.h"
#include "shuffle/row_provider.h"

namespace headrace::loader {

/// Says how to make batches from the rows of a `RowProvider`. Immutable.
struct BatchSpec {
  dataset::Executor executor;
  std::shared_ptr<const Schema> schema;
  std::shared_ptr<const formats::Source> source;  ///< It is used to name rows in errors.
  BufferPool pool;                                ///< Batches are allocated from it.
  ColumnAllocator allocator;  ///< If it is set, array columns come from it instead.
  /// The maximum number of rows in a chunk, the part of a batch that one thread fills at a time.
  int64_t chunk_rows;
  bool skip_bad_rows;
  PickedOrder picked;
  std::shared_ptr<const dataset::Mixture> mixture;
  dataset::IdOrigin id_origin;
};

struct SkippedRow {
  int64_t index;  ///< The index that the row would have had in the batch, had none been skipped.
  int64_t id;
  std::string reason;
};

struct FinishedStep {
  Batch batch;
  std::vector<SkippedRow> skipped;
  int64_t cell_bytes = 0;  ///< Of the batch's ragged columns.
};

/// Builds one batch. The batch is cut into chunks of rows, and different threads may fill different
/// chunks at once.
class BatchBuilder {
 public:
  /// `spec` and `sequence` must outlive the builder.
  BatchBuilder(const BatchSpec& spec, const order::StepSequence& sequence, int64_t global_step);

  /// The number of chunks. It is at least one, even if this rank has no rows in the step.
  [[nodiscard]] int64_t chunks() const;

  /// Takes the array columns from the spec's `allocator`. Call it before any `fill`.
  void use_allocator();

  /// `pool` belongs to the calling thread, and is for buffers that do not outlast the call.
  void fill(int64_t chunk, shuffle::RowProvider& provider, const BufferPool& pool,
            dataset::StageMetrics& metrics);

  /// The bytes of the cells of the chunks that are filled.
  [[nodiscard]] int64_t cell_bytes() const { return cell_bytes_; }

  /// Call this once every chunk is filled.
  FinishedStep finish();

 private:
  void allocate();
  void transform(std::vector<Column> inputs, Range rows, const order::PickedRows& picked,
                 const BufferPool& pool);
  [[nodiscard]] std::vector<Column> destinations(Range rows) const;
  void keep_cells(size_t column, const Column& from, Range rows);
  void close_holes();

  const BatchSpec& spec_;
  const order::StepSequence& sequence_;
  int64_t epoch_;
  std::vector<order::LaneRun> runs_;
  std::mutex mutex_;  ///< It guards the batch's allocation, its `owners`, and the skipped rows.
  std::atomic<bool> allocated_ = false;
  std::atomic<int64_t> cell_bytes_ = 0;
  std::shared_ptr<const order::EpochOrder> order_;
  FinishedStep step_;
};

}  // namespace headrace::loader
