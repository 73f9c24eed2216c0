#include "dataset/images/image_decoder.h"

#include <algorithm>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "dataset/images/pixel_output.h"
#include "image/boxes.h"

namespace headrace::dataset {
namespace {

constexpr size_t kFirstPixelOutput = 2;
constexpr size_t kPixelFormats = 2 * (static_cast<size_t>(DType::kBFloat16) + 1);

}  // namespace

/// Makes the rows of one call of `apply`.
class ImageDecoder::Call {
 public:
  Call(const ImageDecoder& decoder, std::span<const Column* const> inputs,
       std::span<Column* const> outputs, const RowContext& rows)
      : decoder_(decoder),
        setup_(decoder.setup_),
        inputs_(inputs),
        outputs_(outputs),
        rows_(rows),
        plans_(setup_.views.size()),
        boxes_(rows.pool),
        kept_(rows.pool) {
    view_keys_.reserve(setup_.views.size());
    for (const View& view : setup_.views) view_keys_.push_back(epoch_key(view.stream));
    for (size_t output = kFirstPixelOutput; output < outputs.size(); ++output) {
      if (outputs[output] == nullptr) continue;
      const Result& result = *decoder.result_at(output);
      Wanted& wanted = wanted_.emplace_back(
          Wanted{&result, decoder.field_at(output), result.layout, outputs[output]});
      if (wanted.field.ragged()) {
        wanted.column->cells.resize(rows.size());
      } else {
        wanted.array.dtype = wanted.field.dtype;
      }
    }
  }

  void run() {
    for (row_ = 0; row_ < rows_.size(); ++row_) {
      check_cancelled();
      try {
        if (!rows_.bad.has(row_)) make_row();
      } catch (const DataError& error) {
        rows_.bad.add(row_, fmt::format("cannot decode column '{}' of {}: {}", *column_in_hand_,
                                        rows_.locate(row_), error.what()));
      }
      if (rows_.bad.has(row_)) clear_row();
      boxes_.close_cell();
      kept_.close_cell();
    }
    if (outputs_[kBoxes] != nullptr) boxes_.finish(*outputs_[kBoxes]);
    if (outputs_[kKeptBoxes] != nullptr) kept_.finish(*outputs_[kKeptBoxes]);
  }

 private:
  struct Wanted {
    const Result* result;
    Field field;
    Field array;  ///< The type of the row in hand.
    Column* column;
  };

  void make_row() {
    load_image();
    size_t loaded = 0;
    for (Wanted& wanted : wanted_) {
      const Result& result = *wanted.result;
      if (result.input != loaded) load_follower(result);
      loaded = result.input;
      render(wanted);
    }
    if (outputs_[kBoxes] != nullptr || outputs_[kKeptBoxes] != nullptr) move_boxes();
  }

  void clear_row() {
    for (const Wanted& wanted : wanted_) clear_pixel_row(wanted.field, *wanted.column, row_);
    boxes_.empty_open_cell();
    kept_.empty_open_cell();
  }

  [[nodiscard]] uint64_t epoch_key(uint64_t stream) const {
    return make_key(stream, rows_.seed, rows_.epoch);
  }

  /// Making a key takes a good part of a tiny image's time, so steps that draw nothing get none.
  [[nodiscard]] Random draws(bool needed, uint64_t key) const {
    return Random(needed ? make_key(key, rows_.draw_id(row_)) : 0);
  }

  void load_image() {
    const auto make_plans = [&](image::Size size) {
      for (size_t i = 0; i < plans_.size(); ++i) {
        const image::Pipeline& pipeline = setup_.views[i].pipeline;
        pipeline.make_plan(size, draws(pipeline.random(), shared_key_),
                           draws(pipeline.random_view(), view_keys_[i]), plans_[i]);
      }
      return std::span<const image::Plan>(plans_);
    };
    load(0, std::cref(make_plans));
  }

  void load_follower(const Result& result) {
    const image::Plan& plan = plans_.front();
    const auto follow = [&](image::Size size) {
      if (size != plan.input_size()) fail_other_size(size);
      if (!result.mask) return std::span(&plan, 1);
      mask_plan_.follow_as_mask(plan, result.layout.dtype);
      return std::span<const image::Plan>(&mask_plan_, 1);
    };
    load(result.input, std::cref(follow));
    if (result.mask && channels_ > 0 && setup_.inputs[result.input].samples()) {
      const bool bytes = processor_.sample_bytes() == 1;
      if (!mask_plan_.fills_within(bytes ? 255 : 65535)) processor_.widen_classes();
    }
  }

  void load(size_t index, const image::MakePlans& make_plans) {
    const PixelInput& input = setup_.inputs[index];
    column_in_hand_ = &input.field().name;
    const image::Input row = input.row(*inputs_[index], row_);
    const auto* const pixels = std::get_if<image::View>(&row);
    channels_ = pixels != nullptr ? pixels->channels : 1;
    // An image without objects has no instance masks, and those have no size to check.
    if (channels_ == 0) return;
    processor_.load(row, {input.samples(), setup_.exif_orientation, setup_.draft}, make_plans);
    const RowWarnings& warnings = decoder_.warnings_[index];
    const image::Losses& losses = processor_.losses();
    if (index == 0) has_16_bits_ = losses.high_byte || losses.low_byte;
    if (input.samples() == image::Samples::kClasses) warnings.check_mask(in_hand(), row);
    warnings.check_image(in_hand(), losses, /*beside_8_bits=*/!has_16_bits_);
  }

  [[nodiscard]] RowWarnings::Row in_hand() const { return {*column_in_hand_, rows_, row_}; }

  [[noreturn]] void fail_other_size(image::Size size) const {
    const image::Size wanted = plans_.front().input_size();
    std::string advice =
        "what follows an image must have its size, with height and width as the last axes";
    if (wanted == image::Size{size.width, size.height}) {
      advice = fmt::format("if one file's EXIF data says to turn it, pass exif_orientation={}",
                           setup_.exif_orientation ? "False" : "True");
    } else if (int64_t{wanted.height} * size.width == int64_t{wanted.width} * size.height) {
      advice =
          "resize one to the other's size first. For super-resolution, make the small image "
          "from the large one, as with views={'large': [], 'small': [Resize(48)]} after the crop";
    }
    fail<DataError>(
        "it is {} wide and {} high, but the image in column '{}' is {} wide and {} high; {}",
        size.width, size.height, setup_.inputs.front().field().name, wanted.width, wanted.height,
        advice);
  }

  void render(Wanted& wanted) {
    const Result& result = *wanted.result;
    const image::Size size = plans_[result.view].size();
    std::vector<int64_t>& shape = wanted.array.shape;
    if (result.layout.shape.size() == 3 && result.mask) shape[0] = channels_;
    shape[shape.size() - 2] = size.height;
    shape.back() = size.width;
    if (wanted.field.ragged()) image::check_pixel_limit(size);
    image::Output out =
        start_pixel_row(wanted.field, wanted.array, *wanted.column, row_, rows_.pool);
    if (!result.mask && wanted.array.dtype >= DType::kFloat16)
      out.normalization = &setup_.views[result.view].pipeline.normalization();
    if (channels_ > 0) processor_.render(result.mask ? mask_plan_ : plans_[result.view], out);
  }

  void move_boxes() {
    column_in_hand_ = &*setup_.boxes;
    const Cell cell = inputs_.back()->cells[row_];
    const image::Plan& plan = plans_.front();
    const image::BoxFormat result_format =
        setup_.views.front().pipeline.context().box_format.value_or(setup_.box_format);
    for (size_t at = 0; at < cell.size(); at += sizeof(image::Box)) {
      const auto box = load_unaligned<image::Box>(cell.data() + at);
      const std::optional<image::Box> moved =
          follow_box(plan, box, setup_.box_format, result_format);
      if (moved) boxes_.append(std::as_bytes(std::span(*moved)));
      *kept_.extend(1) = static_cast<std::byte>(moved.has_value());
    }
    decoder_.warnings_.back().check_boxes(in_hand(), cell);
  }

  const ImageDecoder& decoder_;
  const Setup& setup_;
  std::span<const Column* const> inputs_;
  std::span<Column* const> outputs_;
  const RowContext& rows_;
  image::Processor& processor_ = image::Processor::of_this_thread();
  uint64_t shared_key_ = epoch_key(setup_.stream);
  std::vector<uint64_t> view_keys_;
  std::vector<Wanted> wanted_;
  std::vector<image::Plan> plans_;
  image::Plan mask_plan_;
  CellWriter boxes_;
  CellWriter kept_;
  int64_t row_ = 0;
  const std::string* column_in_hand_ = nullptr;
  bool has_16_bits_ = false;  ///< Of the row's image.
  int channels_ = 1;          ///< Of the loaded array. It counts only for instance masks.
};

size_t ImageDecoder::output_of(size_t result, image::Format format) {
  return kFirstPixelOutput + (result * kPixelFormats) + (2 * static_cast<size_t>(format.dtype)) +
         (format.channels_last ? 1 : 0);
}

size_t ImageDecoder::output_count() const {
  return kFirstPixelOutput + (setup_.results.size() * kPixelFormats);
}

const ImageDecoder::Result* ImageDecoder::result_at(size_t output) const {
  if (output < kFirstPixelOutput) return nullptr;
  return &setup_.results[(output - kFirstPixelOutput) / kPixelFormats];
}

Field ImageDecoder::field_at(size_t output) const {
  if (output == kBoxes) return {*setup_.boxes, Kind::kList, DType::kFloat32, {4}};
  if (output == kKeptBoxes) return {*setup_.boxes, Kind::kList, DType::kBool};
  const Result& result = *result_at(output);
  const size_t format = (output - kFirstPixelOutput) % kPixelFormats;
  Field layout = result.layout;
  layout.dtype = static_cast<DType>(format / 2);
  layout.channels_last = format % 2 == 1;
  const Field field = array_type(layout, layout.shape);
  const bool picture =
      !result.mask && field.ragged() && layout.dtype == DType::kUInt8 && layout.shape[0] == 3;
  return picture ? Field{layout.name, Kind::kImage} : field;
}

void ImageDecoder::apply(std::span<const Column* const> inputs, std::span<Column* const> outputs,
                         const RowContext& rows) const {
  Call(*this, inputs, outputs, rows).run();
}

}  // namespace headrace::dataset
