#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "shuffle/row_provider.h"

namespace headrace::shuffle {

/// Goes through the passes of one source of a mix, in steps of its own and as the only rank. It
/// holds the rows of those steps until the mix is past them. Thread-safe.
class PartStream {
 public:
  /// It starts at the source's row `count`, once a row is asked for. `factory` gives the outputs of
  /// `pipeline`, and both must outlive the stream.
  PartStream(const dataset::ScanPipeline& pipeline, RowProviderFactory& factory,
             const order::Schedule& schedule, const OrderSpec& spec, int64_t count);

  /// Puts the rows with these `counts`, which rise, in the `rows` of `out`.
  void fetch(std::span<const int64_t> counts, std::span<const int64_t> rows, std::span<Column> out,
             const BufferPool& pool);

  /// Says that no row before `count` is needed any more. It never waits.
  void retire(int64_t count) { needed_from_ = count; }

 private:
  struct Step {
    Range counts;
    std::vector<Column> columns;
    std::vector<int64_t> rows;  ///< The row in `columns` of each count.
  };

  [[nodiscard]] Step read_step();

  const dataset::ScanPipeline& pipeline_;
  RowProviderFactory& factory_;
  order::StepSequence sequence_;
  BufferPool pool_;
  std::atomic<int64_t> needed_from_;

  std::mutex mutex_;
  std::unique_ptr<RowProvider> provider_;
  int64_t next_step_;
  std::deque<Step> steps_;
};

}  // namespace headrace::shuffle
