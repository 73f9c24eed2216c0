#include "dataset/transforms/output_layout.h"

#include <array>

#include "dataset/images/decoder_nodes.h"
#include "dataset/transforms/interleave.h"

namespace headrace::dataset {
namespace {

class ChannelsLast : public ColumnTransform {
 public:
  explicit ChannelsLast(const Field& field)
      : width_(size_of(field.dtype)), area_(field.row_values() / 3) {}

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    const int64_t plane_bytes = area_ * width_;
    const std::array widths = {width_, width_, width_};
    for (int64_t at = 0; at < 3 * plane_bytes * rows.size(); at += 3 * plane_bytes) {
      const std::byte* const red = inputs[0]->values.data() + at;
      const std::array planes = {red, red + plane_bytes, red + (2 * plane_bytes)};
      interleave(planes, widths, area_, out.values.data() + at, 3 * width_);
    }
  }

 private:
  int64_t width_;
  int64_t area_;
};

}  // namespace

Plan with_channels_last(Plan plan) {
  for (NodePtr& node : plan.columns) {
    Field field = node->field;
    if (field.ragged() || field.shape.size() != 3 || field.shape[0] != 3) continue;
    field.channels_last = true;
    node = decodes_to_one_size(*node) ? decoded_as(node, {field.dtype, true})
                                      : derive({.field = field,
                                                .transform = std::make_shared<ChannelsLast>(field),
                                                .inputs = {node},
                                                .after_shuffle = true},
                                               "channels last");
  }
  return plan;
}

Plan without_normalization(Plan plan) {
  for (NodePtr& node : plan.columns) {
    if (normalization_of(*node))
      node = decoded_as(node, {DType::kUInt8, node->field.channels_last});
  }
  return plan;
}

}  // namespace headrace::dataset
