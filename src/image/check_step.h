#pragma once

#include "headrace/image.h"

namespace headrace::image {

/// Throws ArgumentError if the step's arguments are impossible, whatever the image.
void check_step(const Step& step);

}  // namespace headrace::image
