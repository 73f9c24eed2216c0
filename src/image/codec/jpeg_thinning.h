#pragma once

#include <cstdint>
#include <span>

#include "image/codec/decode.h"

struct jpeg_decompress_struct;

namespace headrace::image {

/// At a reduced scale libjpeg spends most of its time on decoding coefficients that it then drops:
/// the AC coefficients of blocks outside the region, and of blocks that become a single pixel. It
/// has no call to skip them faster. This returns the scan without them, from which libjpeg gets
/// the same pixels in the region.
///
/// Call it after `jpeg_start_decompress`, before any row is read. The result is valid until this
/// thread's next call. It is empty if the file is not baseline, if too little would be saved, or if
/// anything in the scan is irregular.
std::span<const uint8_t> thin_jpeg_scan(const jpeg_decompress_struct& info, Region region);

}  // namespace headrace::image
