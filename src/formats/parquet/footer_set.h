#pragma once

#include <memory>
#include <vector>

#include "formats/parquet/footer.h"
#include "storage/cache/indexes.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Returns the footer of each file. They are taken from `indexes` if they came with the plan, and
/// are left there to go with it.
std::shared_ptr<const std::vector<ParquetFooter>> parquet_footers(const storage::FileSet& files,
                                                                  bool nested,
                                                                  storage::Indexes& indexes,
                                                                  const TableSchema* table);

}  // namespace headrace::formats
