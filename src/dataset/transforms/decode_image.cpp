#include "dataset/transforms/decode_image.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/thread/cancellation.h"
#include "image/pipeline.h"

namespace headrace::dataset {
namespace {

/// How to see an array column as pixels: [height, width], or channels first or last.
image::Pixels array_layout(const Field& field) {
  const auto extent = [&](size_t axis) { return static_cast<int>(field.shape[axis]); };
  if (field.kind == Kind::kArray && field.dtype == DType::kUInt8) {
    if (field.shape.size() == 2) return {nullptr, {extent(0), extent(1)}, 1, true};
    if (field.shape.size() == 3 && (extent(0) == 1 || extent(0) == 3)) {
      return {nullptr, {extent(1), extent(2)}, extent(0), true};
    }
    if (field.shape.size() == 3 && (extent(2) == 1 || extent(2) == 3)) {
      return {nullptr, {extent(0), extent(1)}, extent(2), false};
    }
  }
  fail<ArgumentError>(
      "decode_image needs image files as bytes, or uint8 pixels with one or three channels, but "
      "column '{}' is {}",
      field.name, field.type_name());
}

/// A cell of `Kind::kImage`, whose pixels are interleaved because crops of those are read fastest.
Buffer image_cell(const std::byte* planes, image::Size size, const BufferPool& pool) {
  const ImageHeader header{size.height, size.width};
  const int64_t area = int64_t{size.height} * size.width;
  Buffer cell = pool.allocate(int64_t{sizeof header} + (3 * area));
  std::memcpy(cell.data(), &header, sizeof header);
  image::write_in_format(reinterpret_cast<const uint8_t*>(planes), 3, area, {.channels_last = true},
                         {}, cell.data() + sizeof header);
  return cell;
}

class ImageDecoder : public ColumnTransform {
 public:
  ImageDecoder(Field input, const std::vector<image::Step>& steps, bool exif_orientation,
               int64_t draw_index)
      : input_(std::move(input)),
        pipeline_(steps, exif_orientation),
        stream_(make_key(kAugmentationStream, hash_bytes(std::as_bytes(std::span(input_.name))),
                         draw_index)) {
    std::optional<image::Size> input_size;
    if (input_.kind != Kind::kBytes && input_.kind != Kind::kImage) {
      layout_ = array_layout(input_);
      input_size = layout_.size;
    }
    pipeline_.check_channels(layout_.channels);
    output_.name = input_.name;
    if (const auto size = pipeline_.output_size(input_size)) {
      output_.dtype = pipeline_.format().dtype;
      output_.shape = {layout_.channels, size->height, size->width};
    } else if (pipeline_.normalizes()) {
      fail<ArgumentError>(
          "Normalize needs the images of column '{}' in one size; add a crop, or "
          "Resize((height, width))",
          input_.name);
    } else {
      output_.kind = Kind::kImage;
    }
  }

  [[nodiscard]] const Field& output() const { return output_; }
  [[nodiscard]] bool finds_bad_rows() const override { return true; }
  [[nodiscard]] bool random() const { return pipeline_.random(); }
  [[nodiscard]] const image::Pipeline& pipeline() const { return pipeline_; }

  void set_format(image::Format format) {
    pipeline_.set_format(format);
    output_.dtype = format.dtype;
    output_.channels_last = format.channels_last;
  }

  void compute(std::span<const Column* const> inputs, Column& out,
               const RowContext& rows) const override {
    const int64_t row_bytes = output_.ragged() ? 0 : output_.row_bytes();
    std::byte* target = nullptr;
    Buffer planes;
    image::Size size;
    const image::Allocate allocate = [&](image::Size wanted) {
      if (!output_.ragged()) return target;
      size = wanted;
      planes = rows.pool.allocate(int64_t{3} * size.height * size.width);
      return planes.data();
    };
    const uint64_t epoch_key = make_key(stream_, rows.seed, rows.epoch);
    for (int64_t row = 0; row < std::ssize(rows.ids); ++row) {
      check_cancelled();
      target = out.values.data() + (row * row_bytes);
      try {
        if (!rows.bad.has(row))
          run(*inputs[0], row, Random(make_key(epoch_key, rows.ids[row])), allocate);
      } catch (const DataError& error) {
        rows.bad.add(row, fmt::format("cannot decode column '{}' of {}: {}", input_.name,
                                      rows.locate(row), error.what()));
      }
      if (rows.bad.has(row)) {
        std::fill_n(target, row_bytes, std::byte{0});
        if (output_.ragged()) out.cells.emplace_back();
      } else if (output_.ragged()) {
        const Buffer& cell = out.owners.emplace_back(image_cell(planes.data(), size, rows.pool));
        out.cells.emplace_back(cell.as<std::byte>());
      }
    }
  }

 private:
  void run(const Column& column, int64_t row, Random random,
           const image::Allocate& allocate) const {
    if (input_.kind == Kind::kBytes) {
      pipeline_.run(column.cells[row], random, allocate);
      return;
    }
    image::Pixels pixels = layout_;
    const std::byte* data = nullptr;
    if (input_.kind == Kind::kImage) {
      ImageHeader header{};
      std::memcpy(&header, column.cells[row].data(), sizeof header);
      pixels.size = {header.height, header.width};
      data = column.cells[row].data() + sizeof header;
    } else {
      data = column.values.data() + (row * input_.row_bytes());
    }
    pixels.data = reinterpret_cast<const uint8_t*>(data);
    pipeline_.run(pixels, random, allocate);
  }

  Field input_;
  Field output_;
  image::Pipeline pipeline_;
  image::Pixels layout_;
  uint64_t stream_;
};

/// Null unless the node decodes images into one size.
const ImageDecoder* decoder_of(const Node& node) {
  return node.field.ragged() ? nullptr : dynamic_cast<const ImageDecoder*>(node.transform.get());
}

}  // namespace

std::optional<image::Normalization> normalization_of(const Node& node) {
  const ImageDecoder* const decoder = decoder_of(node);
  return decoder != nullptr ? std::optional(decoder->pipeline().normalization()) : std::nullopt;
}

NodePtr decoded_as(const NodePtr& node, image::Format format) {
  const auto transform = std::make_shared<ImageDecoder>(*decoder_of(*node));
  transform->set_format(format);
  Node changed = *node;
  changed.field = transform->output();
  changed.field.name = node->field.name;
  changed.transform = transform;
  return derive(std::move(changed), fmt::format("{} {}", node->signature, format.channels_last));
}

NodePtr fused_cast(const NodePtr& node, DType dtype) {
  const auto values = normalization_of(*node);
  if (!values || size_of(node->field.dtype) == 2 || dtype < DType::kFloat16 ||
      dtype == DType::kFloat64) {
    return nullptr;
  }
  for (int c = 0; c < 3; ++c) {
    // A plain cast names a value that overflows.
    if (!((std::abs(values->offset[c]) + 255) * std::abs(values->scale[c]) < 65000)) return nullptr;
  }
  return decoded_as(node, {dtype});
}

NodePtr decode_image_node(const NodePtr& input, const std::vector<image::Step>& steps,
                          bool exif_orientation, int64_t draw_index, const std::string& arguments) {
  const auto transform =
      std::make_shared<ImageDecoder>(input->field, steps, exif_orientation, draw_index);
  constexpr int64_t kUsualCompression = 6;
  const int64_t growth = input->field.kind == Kind::kBytes ? kUsualCompression : 1;
  return derive({.field = transform->output(),
                 .cell_bytes = input->cell_bytes * growth,
                 .transform = transform,
                 .inputs = {input},
                 .random = transform->random(),
                 .after_shuffle = true},
                fmt::format("decode_image {} {} {}", draw_index, exif_orientation, arguments));
}

}  // namespace headrace::dataset
