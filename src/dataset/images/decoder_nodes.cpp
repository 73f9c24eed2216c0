#include "dataset/images/decoder_nodes.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/limits.h"
#include "dataset/images/image_decoder.h"
#include "headrace/error.h"
#include "image/geometry.h"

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

/// Guesses the mean number of bytes that a column's pixels take once they are loaded.
int64_t loaded_bytes(const Node& input) {
  constexpr int64_t kUsualCompression = 6;
  return input.cell_bytes * (input.field.kind == Kind::kBytes ? kUsualCompression : 1);
}

/// The mean area of the results for an image of that size, or its own if it does not suit the
/// steps.
double mean_result_area(const image::Pipeline& pipeline, image::Size input) {
  constexpr int kDraws = 16;
  image::Plan plan;
  double total = 0;
  try {
    for (int draw = 0; draw < kDraws; ++draw) {
      pipeline.make_plan(input, Random(make_key(draw)), Random(make_key(draw, 1)), plan);
      total += static_cast<double>(area(plan.size()));
    }
  } catch (const Error&) {
    return static_cast<double>(area(input));
  }
  return total / kDraws;
}

/// Guesses the mean size of a result, by running the steps on an image of the usual size.
int64_t usual_bytes(const ImageDecoder& decoder, const std::vector<NodePtr>& inputs,
                    size_t output) {
  const ImageDecoder::Result& result = *decoder.result_at(output);
  const image::Pipeline& pipeline = decoder.setup().views[result.view].pipeline;
  const Node& input = *inputs[result.input];
  const Field field = decoder.field_at(output);
  if (!field.ragged()) return field.row_bytes();
  // The default window follows from this guess, so it must stay as it is for the older steps.
  if (field.kind == Kind::kImage && !pipeline.context().random_size) return loaded_bytes(input);

  const PixelInput& image = decoder.setup().inputs.front();
  const auto samples = static_cast<double>(loaded_bytes(*inputs.front()));
  const double height = std::sqrt(
      samples /
      static_cast<double>(image.field().kind == Kind::kBytes ? 3 : image.loaded().shape[0]) * 3 /
      4);
  const image::Size size = image.size().value_or(image::whole_size(height, height * 4 / 3));
  const double pixels = mean_result_area(pipeline, size);
  const std::vector<int64_t>& shape = result.layout.shape;
  const int64_t planes = shape.size() == 3 ? shape[0] : 1;
  const auto bytes = static_cast<double>(planes * size_of(result.layout.dtype));
  const double instances = static_cast<double>(input.cell_bytes) / static_cast<double>(area(size));
  return std::llround(
      std::min(pixels * (planes == kAnyExtent ? instances : bytes), 1.0 * kMaxRowBytes));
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
       .cell_bytes = result ? usual_bytes(*decoder, inputs, output) : inputs.back()->cell_bytes,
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
