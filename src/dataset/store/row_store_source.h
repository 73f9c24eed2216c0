#pragma once

#include <cstdint>
#include <memory>

#include "dataset/store/scan_pipeline.h"
#include "storage/cache/entry.h"

namespace headrace::dataset {

/// A store of fixed records is those records in id order. A store of ragged ones starts with one of
/// these for each id; the records follow in any order.
struct RecordPlace {
  int64_t offset;
  int64_t bytes;
};

/// Reads a built store, through a mapping or from its file.
std::shared_ptr<const formats::Source> row_store_source(const ScanPipeline& pipeline,
                                                        storage::CacheEntry entry, bool mapped);

}  // namespace headrace::dataset
