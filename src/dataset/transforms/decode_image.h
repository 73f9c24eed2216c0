#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dataset/node.h"
#include "headrace/image.h"
#include "image/kernel/format.h"

namespace headrace::dataset {

/// `draw_index` counts the random transforms that came before on this column, and keeps their draws
/// apart. `arguments` spells out `steps`.
NodePtr decode_image_node(const NodePtr& input, const std::vector<image::Step>& steps,
                          bool exif_orientation, int64_t draw_index, const std::string& arguments);

/// Returns the normalisation of a node that decodes images into one size, and nothing for any
/// other.
std::optional<image::Normalization> normalization_of(const Node& node);

/// Returns a node with the same images as such a node, in another format. As uint8 they are not
/// normalised.
NodePtr decoded_as(const NodePtr& node, image::Format format);

/// A node that gives what a cast of `node` would, in the same pass as the decoding; or null.
NodePtr fused_cast(const NodePtr& node, DType dtype);

}  // namespace headrace::dataset
