#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "dataset/store/resources.h"
#include "dataset/store/scan_pipeline.h"
#include "order/step_sequence.h"

namespace headrace::shuffle {

/// Some of one step's rows, in the order in which the batch holds them.
struct RowRequest {
  int64_t epoch;
  std::span<const order::LaneRun> runs;
  std::span<const int64_t> sources;  ///< See `EpochOrder::sources`.
  std::span<const int64_t> ids;
};

/// Gives the rows of one course, by whatever means the source needs.
class RowProvider {
 public:
  virtual ~RowProvider() = default;

  /// Called from many threads, which start on pieces in the course's order; may wait. Array columns
  /// arrive with `values` to fill. Ragged cells stay valid until their tick is retired.
  virtual void fetch(const RowRequest& piece, std::span<Column> out, const BufferPool& pool) = 0;

  /// Says that every step before `tick` is finished.
  virtual void retire(int64_t tick) = 0;
};

/// Makes the supplies of one loader, and holds what should outlast a change of course.
class RowProviderFactory {
 public:
  virtual ~RowProviderFactory() = default;

  /// `sequence` and this outlive the supply. One supply lives at a time.
  virtual std::unique_ptr<RowProvider> provider(const order::StepSequence& sequence) = 0;

  /// The memory that its rows take now. Thread-safe.
  [[nodiscard]] virtual int64_t memory_bytes() const = 0;
};

/// For a source with random access, which needs no preparation.
std::unique_ptr<RowProviderFactory> direct_provider_factory(dataset::Projection input,
                                                            dataset::StageMetrics& metrics);

}  // namespace headrace::shuffle
