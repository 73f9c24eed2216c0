#include <set>

#include "core/column/ragged_array.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/images/box_labels.h"
#include "dataset/images/call_warnings.h"
#include "dataset/images/decoder_nodes.h"
#include "dataset/images/image_decoder.h"
#include "dataset/images/raw_pixels.h"
#include "dataset/logical/define_op.h"
#include "dataset/transforms/reshape.h"

namespace headrace::dataset {
namespace {

/// Adds one `decode_image` to a plan.
class ImageDecoding {
 public:
  ImageDecoding(Plan& plan, const std::string& column, const std::vector<image::Step>& steps,
                const DecodeOptions& options)
      : plan_(plan),
        column_(column),
        steps_(steps),
        options_(options),
        image_(plan.column(column)),
        setup_{.exif_orientation = options.exif_orientation,
               .draft = options.draft,
               .boxes = options.boxes,
               .box_format = options.box_format},
        arguments_(to_cbor({to_json(steps), to_json(options)})) {}

  void apply() {
    add_image();
    for (const std::string& name : options_.paired.value_or(Names()))
      add_follower(name, /*mask=*/false);
    for (const std::string& name : options_.masks.value_or(Names()))
      add_follower(name, /*mask=*/true);
    if (options_.boxes) add_boxes();
    find_labels();
    if (!plan_.replaying) warn_of_hazards();

    decoder_ = std::make_shared<const ImageDecoder>(std::move(setup_));
    options_.views.empty() ? replace_columns() : replace_by_views();
    if (options_.boxes) replace_boxes();
  }

 private:
  using Names = std::vector<std::string>;
  using Role = ImageColumn::Role;

  /// The key of the next random steps on the column `name`.
  uint64_t next_stream(const std::string& name) {
    const int64_t earlier = plan_.random_transforms[name];
    arguments_ += fmt::format(" {}", earlier);
    return make_key(kAugmentationStream, hash_bytes(cell_of(name)), earlier);
  }

  [[nodiscard]] NodePtr pixels_of(const NodePtr& node) const {
    const auto& height = options_.height;
    const auto& width = options_.width;
    if (height.has_value() != width.has_value())
      fail<ArgumentError>("raw pixels need both height and width");
    return height && width ? raw_pixels_node(node, plan_.column(*height), plan_.column(*width))
                           : node;
  }

  void add_image() {
    claim(column_);
    const NodePtr pixels = inputs_.emplace_back(pixels_of(image_));
    if (options_.exif_orientation && pixels->field.kind != Kind::kBytes) {
      fail<ArgumentError>(
          "exif_orientation needs image files, but column '{}' holds pixels; pass it to the "
          "decode_image that reads the files",
          column_);
    }
    const PixelInput& input =
        setup_.inputs.emplace_back(PixelInput::images(pixels->field, options_.mode));
    const auto sample_bytes = static_cast<int>(size_of(input.loaded().dtype));
    const image::Pipeline shared(steps_, {}, sample_bytes, before_.random_size);
    setup_.stream = next_stream(column_);
    if (shared.random()) ++plan_.random_transforms[column_];
    if (options_.views.empty()) {
      setup_.views.push_back({shared});
      add_result(column_, 0, /*mask=*/false);
    }
    for (const auto& [name, steps] : options_.views) {
      check_view(name);
      const image::Pipeline pipeline(steps_, steps, sample_bytes, before_.random_size);
      setup_.views.push_back({pipeline, next_stream(name)});
      if (pipeline.random_view()) ++plan_.random_transforms[name];
      add_result(name, setup_.views.size() - 1, /*mask=*/false);
    }
  }

  void check_view(const std::string& name) const {
    if (!options_.masks.value_or(Names()).empty() || !options_.paired.value_or(Names()).empty() ||
        options_.boxes) {
      fail<ArgumentError>(
          "masks, paired images and boxes can follow only one result, so they do not go with "
          "views");
    }
    if (name.empty()) fail<ArgumentError>("a view needs a name");
    const auto has_name = [&](const NodePtr& node) {
      return node != image_ && node->field.name == name;
    };
    if (std::ranges::any_of(plan_.columns, has_name) ||
        std::ranges::count(options_.views, name, &image::NamedView::name) > 1) {
      fail<ArgumentError>("the view '{}' has the name of another column; choose another", name);
    }
  }

  void add_follower(const std::string& name, bool mask) {
    const NodePtr node = claim(name);
    const Field& field = inputs_.emplace_back(mask ? node : pixels_of(node))->field;
    setup_.inputs.push_back(mask ? PixelInput::masks(field)
                                 : PixelInput::images(field, options_.mode));
    if (!mask && setup_.inputs.back().loaded().dtype != setup_.inputs.front().loaded().dtype) {
      fail<ArgumentError>(
          "columns '{}' and '{}' differ in their bits per sample; pass a mode, or name a depth "
          "map in masks=",
          column_, name);
    }
    if (mask) {
      // This throws for a fill that the dtype cannot hold.
      for (const auto& padding : context().mask_paddings)
        image::mask_fill_bits(padding.fill, setup_.inputs.back().loaded().dtype);
    }
    add_result(name, 0, mask);
  }

  /// Adds a result of the last input.
  void add_result(const std::string& name, size_t view, bool mask) {
    const image::Pipeline& pipeline = setup_.views[view].pipeline;
    Field layout = setup_.inputs.back().loaded();
    layout.name = name;
    if (!mask) pipeline.check_channels(static_cast<int>(layout.shape[0]));
    if (!mask && pipeline.normalizes()) layout.dtype = DType::kFloat32;
    const std::optional<image::Size> size = pipeline.output_size(setup_.inputs.front().size());
    layout.shape[layout.shape.size() - 2] = size ? size->height : kAnyExtent;
    layout.shape.back() = size ? size->width : kAnyExtent;
    setup_.results.push_back({setup_.inputs.size() - 1, view, mask, std::move(layout)});
  }

  void add_boxes() {
    if (context().repeats_pixels) {
      fail<ArgumentError>(
          "reflect and symmetric padding repeat objects without their boxes; with boxes, use "
          "padding_mode='constant'");
    }
    const NodePtr node = claim(*options_.boxes);
    if (node->field.kind != Kind::kNested && !numbers_layout(node->field)) {
      fail<ArgumentError>("boxes are lists of four numbers, but column '{}' is {}",
                          node->field.name, node->field.type_name());
    }
    inputs_.push_back(layout_cast_node(node, {.dtype = DType::kFloat32, .shape = {kAnyExtent, 4}}));
  }

  void find_labels() {
    if (options_.box_labels && options_.box_labels->empty()) return;
    if (options_.box_labels && !options_.boxes) fail<ArgumentError>("box_labels needs boxes");
    for (const ImageDecoder::Result& result : setup_.results) {
      // Masks whose number varies from row to row are those of the objects.
      const bool instances =
          result.layout.shape.size() == 3 && result.layout.shape[0] == kAnyExtent;
      if (instances && options_.boxes) labels_.insert(result.layout.name);
    }
    // A struct's name stands for its fields, and the boxes may be one of them.
    for (const NodePtr& node : plan_.named(options_.box_labels.value_or(Names()))) {
      if (node->field.name != *options_.boxes) labels_.insert(node->field.name);
    }
  }

  NodePtr claim(const std::string& name) {
    if (!claimed_.insert(name).second)
      fail<ArgumentError>("decode_image is given column '{}' twice", name);
    return plan_.column(name);
  }

  [[nodiscard]] const image::StepContext& context() const {
    return setup_.views.front().pipeline.context();
  }

  void warn_of_hazards() const {
    const DecodeCall call{plan_, column_, options_, claimed_, labels_};
    for (const ImageDecoder::View& view : setup_.views) {
      if (warn_of_decode_call(call, view.pipeline.context())) return;
    }
  }

  /// Returns the node of a result, and notes what it is.
  NodePtr finish(size_t index, Role role) {
    const ImageDecoder::Result& result = decoder_->setup().results[index];
    const image::StepContext& context = decoder_->setup().views[result.view].pipeline.context();
    note(result.layout.name, role, context).normalization =
        result.mask ? std::nullopt : context.values.normalization();
    return decoder_node(decoder_, inputs_, ImageDecoder::output_of(index, {result.layout.dtype}),
                        arguments_);
  }

  ImageColumn& note(const std::string& name, Role role, const image::StepContext& context) {
    ImageColumn noted = before_;
    if (role != Role::kImage) noted.role = role;
    if (role != Role::kImage && role != Role::kView) noted.image = column_;
    noted.random_geometry |= context.random_geometry;
    noted.random_size = context.random_size;
    noted.white = context.values.white();
    noted.box_format = context.box_format.value_or(options_.box_format);
    return plan_.image_columns[name] = noted;
  }

  void replace_columns() {
    for (size_t i = 0; const ImageDecoder::Result& result : decoder_->setup().results) {
      const Role follower = result.mask ? Role::kMask : Role::kPaired;
      plan_.replace(plan_.column(result.layout.name), finish(i, i == 0 ? Role::kImage : follower));
      ++i;
    }
  }

  void replace_by_views() {
    std::vector<NodePtr> views;
    views.reserve(options_.views.size());
    for (size_t i = 0; i < options_.views.size(); ++i) views.push_back(finish(i, Role::kView));
    auto place = std::ranges::find(plan_.columns, image_);
    if (place != plan_.columns.end()) place = plan_.columns.erase(place);
    plan_.columns.insert(place, views.begin(), views.end());
  }

  void replace_boxes() {
    const image::StepContext& context = decoder_->setup().views.front().pipeline.context();
    plan_.replace(plan_.column(*options_.boxes),
                  decoder_node(decoder_, inputs_, ImageDecoder::kBoxes, arguments_));
    note(*options_.boxes, Role::kBoxes, context).normalization.reset();
    const NodePtr kept = decoder_node(decoder_, inputs_, ImageDecoder::kKeptBoxes, arguments_);
    for (const std::string& name : labels_) {
      const NodePtr labels = plan_.column(name);
      plan_.replace(labels, kept_labels_node(labels, kept));
      if (!claimed_.contains(name)) note(name, Role::kBoxLabels, context).normalization.reset();
    }
  }

  Plan& plan_;
  const std::string& column_;
  const std::vector<image::Step>& steps_;
  const DecodeOptions& options_;
  NodePtr image_;
  ImageColumn before_ = plan_.image_columns.contains(column_) ? plan_.image_columns.at(column_)
                                                              : ImageColumn{.image = column_};
  ImageDecoder::Setup setup_;  ///< It moves into `decoder_`.
  std::string arguments_;
  std::vector<NodePtr> inputs_;
  std::set<std::string> claimed_;  ///< The names of the inputs.
  std::set<std::string> labels_;
  std::shared_ptr<const ImageDecoder> decoder_;
};

}  // namespace

struct DecodeImage {
  std::string column;
  std::vector<image::Step> steps;
  DecodeOptions options;

  void apply(Plan& plan) const { ImageDecoding(plan, column, steps, options).apply(); }
};
HEADRACE_FIELDS(DecodeImage, column, steps, options)
HEADRACE_OP(DecodeImage)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::decode_image(const std::string& column, const std::vector<image::Step>& steps,
                              const DecodeOptions& options) const {
  return dataset::extend_with(*this, dataset::DecodeImage{column, steps, options});
}

}  // namespace headrace
