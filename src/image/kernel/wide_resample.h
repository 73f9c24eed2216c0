#pragma once

#include <cstddef>

#include "image/kernel/scratch.h"
#include "image/kernel/taps.h"
#include "image/view.h"

namespace headrace::image {

/// Does for samples of more than a byte what `resample` does, and writes planes of such samples.
/// Only 16-bit samples can be blended.
void resample_wide(const View& source, const Taps& rows, const Taps& columns, std::byte* out,
                   Scratch& scratch);

}  // namespace headrace::image
