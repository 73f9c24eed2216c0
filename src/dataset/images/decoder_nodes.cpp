#include "dataset/images/decoder_nodes.h"

#include <fmt/format.h>

#include <cmath>

#include "dataset/images/image_decoder.h"

namespace headrace::dataset {
namespace {

const ImageDecoder* decoder_of(const Node& node) {
  return dynamic_cast<const ImageDecoder*>(node.transform.get());
}

/// `node` must decode images.
const image::Pipeline& pipeline_of(const Node& node) {
  const ImageDecoder& decoder = *decoder_of(node);
  return decoder.setup().views[decoder.result_at(node.output)->view].pipeline;
}

/// Guesses the mean size of a result whose rows differ in size, from that of its input.
int64_t usual_bytes(const Node& input, const ImageDecoder::Result& result, const Node& image) {
  constexpr int64_t kUsualCompression = 6;
  const bool file = input.field.kind == Kind::kBytes;
  // The file of a mask says little about its size, and that of its image says more.
  const Node& measure = file && result.mask ? image : input;
  const int64_t samples =
      measure.cell_bytes * (measure.field.kind == Kind::kBytes ? kUsualCompression : 1);
  if (!result.mask) return samples * size_of(result.layout.dtype);
  return file || input.field.kind == Kind::kImage ? samples / 3 * size_of(result.layout.dtype)
                                                  : samples;
}

}  // namespace

NodePtr decoder_node(const std::shared_ptr<const ImageDecoder>& decoder,
                     const std::vector<NodePtr>& inputs, size_t output,
                     const std::string& arguments) {
  const ImageDecoder::Result* const result = decoder->result_at(output);
  const image::Pipeline& pipeline = decoder->setup().views[result ? result->view : 0].pipeline;
  const bool follows_geometry = result == nullptr || result->mask;
  const bool random = follows_geometry ? pipeline.context().random_geometry
                                       : pipeline.random() || pipeline.random_view();
  return derive(
      {.field = decoder->field_at(output),
       .cell_bytes = result ? usual_bytes(*inputs[result->input], *result, *inputs.front())
                            : inputs.back()->cell_bytes,
       .transform = decoder,
       .inputs = inputs,
       .output = output,
       .random = random,
       .after_shuffle = true},
      fmt::format("decode_image {} {}", output, arguments));
}

bool decodes_to_one_size(const Node& node) {
  const ImageDecoder* const decoder = decoder_of(node);
  return decoder != nullptr && !node.field.ragged() && !decoder->result_at(node.output)->mask;
}

std::optional<image::Normalization> normalization_of(const Node& node) {
  if (!decodes_to_one_size(node)) return std::nullopt;
  const image::Pipeline& pipeline = pipeline_of(node);
  if (pipeline.context().erases_result || pipeline.context().values.white() > 255)
    return std::nullopt;
  return pipeline.normalization();
}

NodePtr decoded_as(const NodePtr& node, image::Format format) {
  const ImageDecoder& decoder = *decoder_of(*node);
  Node changed = *node;
  changed.output = ImageDecoder::output_of(
      decoder.result_at(node->output) - decoder.setup().results.data(), format);
  changed.field = decoder.field_at(changed.output);
  changed.field.name = node->field.name;
  return derive(std::move(changed), fmt::format("{} {}", node->signature, format.channels_last));
}

NodePtr fused_cast(const NodePtr& node, DType dtype) {
  if (!decodes_to_one_size(*node) || size_of(node->field.dtype) == 2 || dtype < DType::kFloat16 ||
      dtype == DType::kFloat64) {
    return nullptr;
  }
  const image::Pipeline& pipeline = pipeline_of(*node);
  const image::Normalization& values = pipeline.normalization();
  const double white = pipeline.context().values.white();
  for (int c = 0; c < 3; ++c) {
    // A plain cast names a value that overflows.
    if (!((std::abs(values.offset[c]) + white) * std::abs(values.scale[c]) < 65000)) return nullptr;
  }
  return decoded_as(node, {dtype});
}

}  // namespace headrace::dataset
