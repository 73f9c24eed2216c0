#pragma once

#include "formats/source.h"
#include "headrace/read_options.h"
#include "storage/cache/indexes.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Opens Arrow IPC files and streams, with a block for each record batch. If all are local and not
/// compressed, they are mapped, and the source has random access.
SourcePtr open_arrow(storage::FileSet files, const ArrowOptions& options,
                     storage::Indexes& indexes);

}  // namespace headrace::formats
