#pragma once

#include "dataset/node.h"

namespace headrace::dataset {

/// Images from a column of interleaved 8-bit pixels, and two with each row's size.
NodePtr raw_pixels_node(const NodePtr& pixels, const NodePtr& height, const NodePtr& width);

}  // namespace headrace::dataset
