#include "preview/shown_columns.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/column/ragged_array.h"
#include "core/fail.h"
#include "dataset/images/pixel_input.h"
#include "preview/picture.h"
#include "preview/row_sample.h"

namespace headrace::preview {
namespace {

using dataset::has_channels_last;
using dataset::ImageColumn;
using dataset::is_picture_shape;
using dataset::NodePtr;

std::vector<int64_t> extents_of(const Field& field) {
  return numbers_layout(field).value_or(Field{}).shape;
}

/// Returns the height and the width of an image or a mask, which may be `kAnyExtent`.
std::pair<int64_t, int64_t> sides_of(const Field& field) {
  std::vector<int64_t> shape = extents_of(field);
  if (has_channels_last(shape)) shape.pop_back();
  if (shape.size() < 2) return {kAnyExtent, kAnyExtent};
  return {shape[shape.size() - 2], shape.back()};
}

bool is_float(const Field& field) {
  return numbers_layout(field).value_or(Field{}).dtype >= DType::kFloat16;
}

bool has_class_names(const dataset::Node& node) {
  return node.lineage.classes || node.vocabulary;
}

bool has_label_name(std::string_view name) {
  name = name.substr(name.rfind('.') + 1);
  return name.find("label") != std::string_view::npos || name.starts_with("categor") ||
         name.starts_with("class") || name == "cls" || name == "target" || name == "caption";
}

class ColumnChooser {
 public:
  ColumnChooser(const Dataset& dataset, const std::vector<std::string>& named)
      : dataset_(dataset),
        plan_(*dataset.plan()),
        named_(!named.empty()),
        left_(named_ ? plan_.named(named) : plan_.columns) {}

  ShownColumns choose() && {
    const std::vector<NodePtr> all = left_;
    take([&](const NodePtr& node) { return is_surely_image(node) && add_panel(node); });
    take([&](const NodePtr& node) { return add_mask(node); });
    take([&](const NodePtr& node) { return add_boxes(node); });
    const bool found = !shown_.panels.empty();
    take([&](const NodePtr& node) { return may_be_image(node, found) && add_panel(node); });
    if (shown_.panels.empty()) fail_without_images(all);
    add_box_labels();
    take([&](const NodePtr& node) { return add_label(node); });
    if (named_ && !left_.empty()) {
      fail<ArgumentError>(
          "preview cannot show column '{}', which is {}. It shows images, single numbers and "
          "texts, and the masks, boxes and box labels that decode_image was given",
          left_.front()->field.name, left_.front()->field.type_name());
    }
    return std::move(shown_);
  }

 private:
  using Role = ImageColumn::Role;

  /// Offers each column that has no part yet, in order.
  void take(const std::function<bool(const NodePtr&)>& accept) {
    for (auto place = left_.begin(); place != left_.end();)
      place = accept(*place) ? left_.erase(place) : place + 1;
  }

  size_t add_node(const NodePtr& node) {
    shown_.nodes.push_back(node);
    return shown_.nodes.size() - 1;
  }

  [[nodiscard]] const ImageColumn* record_of(const NodePtr& node) const {
    return plan_.image_column(node->field.name);
  }

  [[nodiscard]] bool has_role(const NodePtr& node, Role role) const {
    return record_of(node) != nullptr && record_of(node)->role == role;
  }

  /// Returns the panel of the image that a column follows, or else the first.
  Panel& panel_for(const NodePtr& node) {
    for (Panel& panel : shown_.panels) {
      if (record_of(node) && record_of(node)->image == shown_.nodes[panel.image]->field.name)
        return panel;
    }
    return shown_.panels.front();
  }

  bool holds_image_files(const NodePtr& node) {
    constexpr int64_t kRowsToTry = 4;
    bool found = false;
    RowSample sample(plan_, {node}, 0);
    for (int64_t rows = 1; !found && rows <= kRowsToTry; rows *= kRowsToTry) {
      sample.visit(rows, [&](int64_t /*id*/, const RowSample::Draw& draw) {
        read_picture(node->field, draw(0).front(), 1);
        found = true;
      });
    }
    if (!found && sample.bad_rows() > 0)
      advice_ = fmt::format("In '{}', {}", node->field.name, sample.first_reason());
    return found;
  }

  bool is_surely_image(const NodePtr& node) {
    const Field& field = node->field;
    if (field.kind == Kind::kImage) return true;
    if (field.kind == Kind::kBytes) return holds_image_files(node);
    const std::vector<int64_t> shape = extents_of(field);
    if (!is_picture_shape(shape)) return false;
    if (const ImageColumn* const record = record_of(node)) return record->is_picture();
    const DType dtype = numbers_layout(field)->dtype;
    const bool pixels = is_float(field) || dtype == DType::kUInt8 || dtype == DType::kUInt16;
    return shape.size() == 3 && field.kind != Kind::kList && pixels && is_large_enough(field);
  }

  /// A table of numbers has the type of a grey image. So it counts as one only if it is named, has
  /// the size of the first image, or is all that there is.
  [[nodiscard]] bool may_be_image(const NodePtr& node, bool found_others) const {
    if (record_of(node) != nullptr || !is_picture_shape(extents_of(node->field))) return false;
    return named_ || (found_others ? matches_image(node->field) : is_large_enough(node->field));
  }

  static bool is_large_enough(const Field& field) {
    const auto suits = [](int64_t side) { return side == kAnyExtent || side > 4; };
    const auto [height, width] = sides_of(field);
    return suits(height) && suits(width);
  }

  [[nodiscard]] bool matches_image(const Field& field) const {
    return sides_of(field) == sides_of(shown_.nodes.front()->field);
  }

  bool add_panel(const NodePtr& node) {
    Panel& panel = shown_.panels.emplace_back(Panel{add_node(node)});
    if (record_of(node) && is_float(node->field))
      panel.normalization = record_of(node)->normalization;
    return true;
  }

  bool add_mask(const NodePtr& node) {
    const Field& field = node->field;
    const size_t axes = extents_of(field).size();
    if (shown_.panels.empty() || (axes != 2 && axes != 3)) return false;
    const bool classes = !is_float(field) && numbers_layout(field)->dtype != DType::kUInt16;
    if (record_of(node) ? !has_role(node, Role::kMask) : !(classes && matches_image(field)))
      return false;
    panel_for(node).masks.push_back(add_node(node));
    return true;
  }

  bool add_boxes(const NodePtr& node) {
    const std::vector<int64_t> shape = extents_of(node->field);
    if (shown_.panels.empty() || !has_role(node, Role::kBoxes) || shape.size() != 2) return false;
    if (shape[1] != 4 && shape[1] != kAnyExtent) return false;
    panel_for(node).boxes.push_back({add_node(node), record_of(node)->box_format});
    return true;
  }

  /// Boxes may come with areas and flags too, so this picks the column most like a class.
  void add_box_labels() {
    const auto merit = [](const NodePtr& node) {
      const Field& field = node->field;
      return std::tuple(has_class_names(*node), has_label_name(field.name),
                        field.kind == Kind::kStringList, !is_float(field));
    };
    std::ranges::stable_sort(left_, [&](const NodePtr& one, const NodePtr& other) {
      return has_role(one, Role::kBoxLabels) &&
             (!has_role(other, Role::kBoxLabels) || merit(one) > merit(other));
    });
    take([&](const NodePtr& node) {
      if (!has_role(node, Role::kBoxLabels) || panel_for(node).boxes.empty()) return false;
      const Field& field = node->field;
      const bool list = numbers_layout(field)
                            ? extents_of(field).size() == 1
                            : field.kind == Kind::kStringList || field.kind == Kind::kNested;
      std::optional<size_t>& labels = panel_for(node).boxes.front().labels;
      if (list && !labels) labels = add_node(node);
      return list;
    });
  }

  bool add_label(const NodePtr& node) {
    const Field& field = node->field;
    if (field.kind != Kind::kString && (field.kind != Kind::kArray || !field.shape.empty()))
      return false;
    if (!named_ && !has_class_names(*node) && !has_label_name(field.name)) return false;
    dataset::Node label = *node;
    // A map's columns have no classes, but the dataset still has those of its reader.
    if (field.name == "label" && !has_class_names(label) && !dataset_.classes().empty())
      label.lineage.classes = std::make_shared<std::vector<std::string>>(dataset_.classes());
    shown_.labels.push_back(add_node(std::make_shared<dataset::Node>(std::move(label))));
    return true;
  }

  [[noreturn]] void fail_without_images(const std::vector<NodePtr>& columns) const {
    constexpr size_t kMaxListed = 12;
    std::vector<std::string> listed;
    for (const NodePtr& node : std::span(columns).first(std::min(columns.size(), kMaxListed)))
      listed.push_back(fmt::format("'{}' ({})", node->field.name, node->field.type_name()));
    if (columns.size() > kMaxListed) listed.emplace_back("...");
    fail<ArgumentError>(
        "preview needs a column of images, as files or as pixels, and there is none among [{}]. {}",
        fmt::join(listed, ", "), advice_);
  }

  const Dataset& dataset_;
  const Plan& plan_;
  bool named_;
  std::vector<NodePtr> left_;
  ShownColumns shown_;
  std::string advice_ = "If a column holds paths, call load_files on it first";
};

}  // namespace

ShownColumns choose_columns(const Dataset& dataset, const std::vector<std::string>& named) {
  return ColumnChooser(dataset, named).choose();
}

}  // namespace headrace::preview
