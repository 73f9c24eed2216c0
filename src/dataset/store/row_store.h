#pragma once

#include <cstdint>
#include <memory>

#include "dataset/store/resources.h"
#include "dataset/store/scan_pipeline.h"

namespace headrace::dataset {

struct RowStore {
  /// The pipeline's outputs as a source, with the pipeline's blocks.
  std::shared_ptr<const formats::Source> source;

  /// The memory that it takes. Zero for a store over the budget, which is read from disk; that has
  /// random access only if its rows are large.
  int64_t mapped_bytes = 0;
};

/// The size of the store for `pipeline`; an estimate if its records are ragged.
int64_t store_bytes(const ScanPipeline& pipeline);

bool row_store_is_built(const ScanPipeline& pipeline);

/// Finds the packed records of `pipeline` in the host cache, or builds them there. If the cache has
/// no room it warns and builds them in this process's memory, or throws NoSpaceError.
RowStore open_row_store(const ScanPipeline& pipeline, const Resources& limits,
                        StageMetrics& metrics);

}  // namespace headrace::dataset
