#pragma once

#include "image/codec/tiff_file.h"
#include "image/kernel/scratch.h"
#include "image/view.h"

namespace headrace::image {

// These return every channel of a file's stored pixels, held in `scratch`. The caller has checked
// `size` and the number of channels.

/// Joins the strips or tiles. A sample of up to 8 bits gets a byte, and a wider one gets two, with
/// its value unchanged. A value that is negative or does not fit is a DataError.
View read_tiff_samples(const TiffFile& file, Size size, Scratch& scratch);

/// Lets libtiff convert the pixels to 8-bit RGBA, which it can do for subsampled YCbCr.
View read_tiff_as_rgba(const TiffFile& file, Size size, Scratch& scratch);

}  // namespace headrace::image
