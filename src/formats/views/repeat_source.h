#pragma once

#include <cstdint>
#include <memory>

#include "formats/source.h"

namespace headrace::formats {

/// A source of `rows` rows, in which row i is row i mod n of `origin`'s n: its start, or copies.
std::shared_ptr<const Source> repeat_source(std::shared_ptr<const Source> origin, int64_t rows);

}  // namespace headrace::formats
