#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "formats/source.h"

namespace headrace::formats {

/// One of the parts of these `sizes`, which add up to the origin's rows. With a seed, each part has
/// its share of every 64 consecutive rows, drawn at random; without, the parts follow each other.
/// Either way it takes no memory for each row. The choice is part of the cursor's format.
SourcePtr split_source(SourcePtr origin, std::span<const int64_t> sizes, int64_t part,
                       std::optional<uint64_t> seed);

}  // namespace headrace::formats
