#pragma once

#include <cstddef>
#include <span>

namespace headrace::image {

/// Returns the orientation, from 1 to 8, that a JPEG, PNG or WebP file states in its EXIF data or,
/// failing that, in its XMP data. It accepts any bytes: absent or damaged data gives 1, which is
/// upright.
int read_orientation(std::span<const std::byte> file);

}  // namespace headrace::image
