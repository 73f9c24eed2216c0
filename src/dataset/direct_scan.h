#pragma once

#include <functional>
#include <span>
#include <vector>

#include "dataset/executor.h"
#include "dataset/plan.h"

namespace headrace::dataset {

/// Reads some of a plan's columns without a loader: from its files and past any cache, with the
/// draws of epoch 0 and seed 0. Thread-safe.
class DirectScan {
 public:
  DirectScan(const Plan& plan, const std::vector<NodePtr>& columns);

  using Visit = std::function<void(const RowContext& rows, std::span<const Column> columns)>;

  /// Visits `ids`, which lie in one block, a few at a time. Bad rows are among them.
  void read(Range ids, const Visit& visit) const;

  /// Calls `body(ids)` for every block, on several threads and with a progress bar.
  void for_each_block(const std::string& title, const std::function<void(Range)>& body) const;

  [[nodiscard]] const Executor& executor() const { return executor_; }

 private:
  formats::SourcePtr source_;
  Executor executor_;
  BufferPool pool_;
};

std::vector<Batch> head_of(const Plan& plan, int64_t rows);

/// Nulls and bad rows aside.
std::vector<Value> distinct_values(const Plan& plan, const NodePtr& column);

}  // namespace headrace::dataset
