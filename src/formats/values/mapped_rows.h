#pragma once

#include <cstdint>
#include <span>

#include "formats/source.h"

namespace headrace::formats {

/// A quick way to `take` one column of long int64 rows, if `find_lists` shows them in memory as
/// narrower tokens. It fetches the next rows while it widens one. Otherwise it returns false.
bool take_mapped_rows(const Source& source, std::span<const int64_t> ids,
                      std::span<const int> columns, std::span<Column> out);

}  // namespace headrace::formats
