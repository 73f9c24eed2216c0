#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "dataset/transform.h"
#include "headrace/image.h"

namespace headrace {

/// `draw_index` counts the random transforms that came before on this column, and keeps their draws
/// apart. `arguments` spells out `steps`.
NodePtr decode_image_node(const NodePtr& input, const std::vector<image::Step>& steps,
                          bool exif_orientation, int64_t draw_index, const std::string& arguments);

}  // namespace headrace
