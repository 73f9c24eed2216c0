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
  std::span<const int64_t> sources;  ///< See `EpochOrder::sources`, or `PickedRows::counts`.
  std::span<const int64_t> ids;
};

/// Provides the rows of one step sequence. Each loading strategy has its own implementation.
class RowProvider {
 public:
  virtual ~RowProvider() = default;

  /// Fetches the requested rows, and may wait. Many threads call it, and they start their requests
  /// in the sequence's order. The array columns of `out` arrive with `values` to fill. Ragged cells
  /// stay valid until their step is retired.
  virtual void fetch(const RowRequest& request, std::span<Column> out, const BufferPool& pool) = 0;

  /// Says that every step before `global_step` is finished.
  virtual void retire(int64_t global_step) = 0;
};

/// Makes the row providers of one loader. It holds what should survive when the loader starts a new
/// step sequence.
class RowProviderFactory {
 public:
  virtual ~RowProviderFactory() = default;

  /// `sequence` and the factory must outlive the provider. Only one provider may exist at a time.
  virtual std::unique_ptr<RowProvider> provider(const order::StepSequence& sequence) = 0;

  /// The memory that loaded rows take now. Thread-safe.
  [[nodiscard]] virtual int64_t memory_bytes() const = 0;
};

/// Reads rows straight from a source with random access, which needs no preparation.
std::unique_ptr<RowProviderFactory> direct_provider_factory(dataset::Projection input,
                                                            dataset::StageMetrics& metrics);

}  // namespace headrace::shuffle
