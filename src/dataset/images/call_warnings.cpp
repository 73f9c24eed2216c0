#include "dataset/images/call_warnings.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/column/ragged_array.h"
#include "core/lower_case.h"
#include "headrace/warning.h"

namespace headrace::dataset {
namespace {

size_t axes_of(const Field& field) {
  return numbers_layout(field).value_or(Field{}).shape.size();
}

bool holds_lists(const Field& field) {
  return field.kind == Kind::kList || field.kind == Kind::kNested || lists_cells(field.kind);
}

bool name_has_any(const Field& field, std::initializer_list<std::string_view> words) {
  const std::string name = lower_case(field.name);
  return std::ranges::any_of(words,
                             [&](auto word) { return name.find(word) != std::string::npos; });
}

/// Whether its name and type say that it marks places in an image.
bool looks_like_annotations(const Field& field) {
  const bool picture =
      field.kind == Kind::kBytes || field.kind == Kind::kImage || axes_of(field) >= 2;
  const bool numbers = field.kind == Kind::kNested || axes_of(field) >= 1;
  return (picture && is_named_as_mask(field.name)) ||
         (numbers &&
          name_has_any(field, {"box", "keypoint", "landmark", "polygon", "segmentation"}));
}

/// Says why column `field` should have followed the image, or returns "".
std::string left_behind(const DecodeCall& call, const image::StepContext& steps,
                        const Field& field) {
  using enum ImageColumn::Role;
  const ImageColumn* const own = call.plan.image_column(call.column);
  const std::string& origin = own != nullptr ? own->image : call.column;
  const ImageColumn* const other = call.plan.image_column(field.name);
  if (other != nullptr && other->image == origin) {
    // One of two paired images may well be resized alone, as for super-resolution.
    const bool marks = (other->role == kMask || other->role == kBoxes) && axes_of(field) >= 2;
    const bool twin = other->role == kImage || other->role == kPaired;
    if (!marks && !(twin && steps.random_geometry)) return {};
    return fmt::format(
        "column '{}' gets geometry that column '{}' does not follow, so they will no longer line "
        "up. Name every column that belongs to '{}' in masks=, paired= or boxes= of each of its "
        "decode_image calls",
        call.column, field.name, origin);
  }
  if (!steps.random_geometry) return {};
  if (other != nullptr && other->random_geometry) {
    return fmt::format(
        "columns '{0}' and '{1}' each get random geometry of their own, so they will not line up. "
        "For one crop of both, write decode_image('{0}', ..., masks=['{1}']), or paired=['{1}'] "
        "for an image; for several crops of one image, pass views=",
        field.name, call.column);
  }
  if (!looks_like_annotations(field)) return {};
  return fmt::format(
      "column '{}' gets random geometry that column '{}' does not follow, so they will not line "
      "up. Name masks in masks= and boxes in boxes=, or leave the column out with a select() "
      "before decode_image",
      call.column, field.name);
}

std::string separate_geometry(const DecodeCall& call, const image::StepContext& steps) {
  if (!steps.moves || (call.options.paired && call.options.paired->empty())) return {};
  for (const NodePtr& node : call.plan.columns) {
    if (call.moved.contains(node->field.name)) continue;
    const std::string why = left_behind(call, steps, node->field);
    if (!why.empty()) return why + ". If that is meant, pass paired=[]";
  }
  return {};
}

std::string undropped_labels(const DecodeCall& call) {
  const auto& given = call.options.box_labels;
  if (!call.options.boxes || (given && given->empty())) return {};
  const std::string& boxes = *call.options.boxes;
  const std::string its_struct = boxes.substr(0, boxes.rfind('.') + 1);
  const std::vector<std::string> masks = call.options.masks.value_or(std::vector<std::string>());
  const Field& of_boxes = call.plan.column(boxes)->field;
  const int64_t count =
      of_boxes.kind == Kind::kArray && of_boxes.shape.size() == 2 ? of_boxes.shape[0] : 0;
  const auto seems_per_box = [&](const Field& field) {
    if (call.moved.contains(field.name))
      return axes_of(field) == 3 && std::ranges::count(masks, field.name) > 0;
    const bool named =
        (!its_struct.empty() && field.name.starts_with(its_struct)) ||
        name_has_any(field, {"area", "crowd", "difficult", "label", "categor", "class"});
    if (holds_lists(field)) return named || !given;
    return axes_of(field) > 0 &&
           (count > 0 ? field.shape[0] == count && (named || !given) : named && !given);
  };
  std::vector<std::string> lists;
  for (const NodePtr& node : call.plan.columns) {
    if (!call.labels.contains(node->field.name) && seems_per_box(node->field))
      lists.push_back(node->field.name);
  }
  if (lists.empty()) return {};
  return fmt::format(
      "decode_image drops the boxes of column '{}' that are left empty, but not their items in "
      "other columns. Name {}those that have an item for each box, as with box_labels=['{}']. {}",
      boxes, given ? "also " : "", fmt::join(lists, "', '"),
      given ? "Leave out or rename the others first"
            : "box_labels=[] says that nothing goes with the boxes");
}

std::string lost_depth(const DecodeCall& call) {
  const ImageColumn* const known = call.plan.image_column(call.column);
  if (call.options.mode != image::ColorMode::kGray16 || known == nullptr || known->white > 255 ||
      call.plan.column(call.column)->lineage.mapped) {
    return {};
  }
  return fmt::format(
      "an earlier decode_image has left column '{}' with 8 bits; pass mode='gray16' to that call",
      call.column);
}

std::string other_box_format(const DecodeCall& call) {
  const std::string boxes = call.options.boxes.value_or("");
  const ImageColumn* const known = call.plan.image_column(boxes);
  if (known == nullptr || known->box_format == call.options.box_format ||
      call.plan.column(boxes)->lineage.mapped) {
    return {};
  }
  constexpr std::array kNames = {"xyxy", "xywh", "cxcywh"};
  return fmt::format(
      "an earlier decode_image left column '{}' in another format; pass box_format='{}'", boxes,
      kNames.at(static_cast<size_t>(known->box_format)));
}

std::string borrowed_fill(const DecodeCall& call, const image::StepContext& steps) {
  constexpr int64_t kUsualIgnoreIndex = 255;
  if (!call.options.masks || call.options.masks->empty()) return {};
  for (const auto& [step, fill, stated] : steps.mask_paddings) {
    if (stated || fill == 0 || fill == kUsualIgnoreIndex) continue;
    return fmt::format(
        "{0} fills the masks of column '{1}' with the class number {2}, since that is the image's "
        "fill. State theirs too, as with fill={{'image': {2}, 'mask': 0}}",
        step, call.options.masks->front(), fill);
  }
  return {};
}

std::string mean_in_levels(const image::StepContext& steps) {
  const double white = steps.values.white();
  if (steps.values.level_of(0, 0) <= 2 * white) return {};
  return fmt::format(
      "Normalize has a mean far above white, so all pixels come out nearly the same. It divides "
      "pixels by {0} first, so divide mean and std by {0} too",
      white);
}

}  // namespace

bool warn_of_decode_call(const DecodeCall& call, const image::StepContext& steps) {
  bool warned = false;
  for (const std::string& warning :
       {separate_geometry(call, steps), undropped_labels(call), other_box_format(call),
        lost_depth(call), borrowed_fill(call, steps), mean_in_levels(steps)}) {
    if (!warning.empty()) warn(warning);
    warned = warned || !warning.empty();
  }
  return warned;
}

}  // namespace headrace::dataset
