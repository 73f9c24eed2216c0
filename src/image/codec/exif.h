#pragma once

#include <cstddef>
#include <span>

namespace headrace::image {

/// The orientation, from 1 to 8, that a JPEG, PNG or WebP file states in its EXIF data or, failing
/// that, in its XMP data. Takes any bytes: what is absent or damaged gives 1, which is upright.
int read_orientation(std::span<const std::byte> file);

}  // namespace headrace::image
