#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dataset/node.h"
#include "headrace/image.h"
#include "image/kernel/format.h"

namespace headrace::dataset {

class ImageDecoder;

/// The node of one output of `decoder`. `arguments` spells out all that the decoder was given.
NodePtr decoder_node(const std::shared_ptr<const ImageDecoder>& decoder,
                     const std::vector<NodePtr>& inputs, size_t output,
                     const std::string& arguments);

/// Whether the node decodes images into one size, and so can give them in another format.
bool decodes_to_one_size(const Node& node);

/// Returns the normalisation of such a node, if it can be done later on its uint8 pixels.
std::optional<image::Normalization> normalization_of(const Node& node);

/// Returns a node with the same images as such a node, in another format. As uint8 they are not
/// normalised.
NodePtr decoded_as(const NodePtr& node, image::Format format);

/// A node that gives what a cast of `node` would, in the same pass as the decoding; or null.
NodePtr fused_cast(const NodePtr& node, DType dtype);

}  // namespace headrace::dataset
