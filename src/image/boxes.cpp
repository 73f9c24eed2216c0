#include "image/boxes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/fail.h"
#include "image/affine.h"

namespace headrace::image {
namespace {

/// A box on its way through a plan.
class MovingBox {
 public:
  MovingBox(const std::array<double, 4>& corners, Size canvas)
      : left_(corners[0]), top_(corners[1]), right_(corners[2]), bottom_(corners[3]) {
    clip_to(canvas);
  }

  void operator()(const Crop& crop) {
    move({{1, 0, -1.0 * crop.rect.left}, {0, 1, -1.0 * crop.rect.top}}, crop.rect.size);
  }

  void operator()(const Scale& scale) {
    const double across = 1.0 * scale.size.width / canvas_.width;
    const double down = 1.0 * scale.size.height / canvas_.height;
    move({{across, 0, 0}, {0, down, 0}}, scale.size);
  }

  void operator()(const Flip& flip) {
    move(flip.vertical ? Affine{.y = {0, -1, 1.0 * canvas_.height}}
                       : Affine{.x = {-1, 0, 1.0 * canvas_.width}},
         canvas_);
  }

  void operator()(const Warp& warp) { move(inverse(warp.to_input), warp.size); }

  void operator()(const SanitizeBoundingBoxes& limits) {
    gone_ |= std::min(width(), height()) < limits.min_size || width() * height() < limits.min_area;
  }

  void operator()(const auto& /*keeps_places*/) {}

  [[nodiscard]] std::optional<Box> result(BoxFormat format) const {
    const auto box = [](auto... numbers) { return Box{static_cast<float>(numbers)...}; };
    const Box corners = box(left_, top_, right_, bottom_);
    if (gone_ || corners[0] == corners[2] || corners[1] == corners[3]) return std::nullopt;
    if (format == BoxFormat::kXyxy) return corners;
    if (format == BoxFormat::kXywh) return box(left_, top_, width(), height());
    return box((left_ + right_) / 2, (top_ + bottom_) / 2, width(), height());
  }

 private:
  [[nodiscard]] double width() const { return right_ - left_; }
  [[nodiscard]] double height() const { return bottom_ - top_; }

  void move(const Affine& map, Size canvas) {
    const auto span = [&](const std::array<double, 3>& row) {
      return std::minmax({apply_row(row, left_, top_), apply_row(row, right_, top_),
                          apply_row(row, left_, bottom_), apply_row(row, right_, bottom_)});
    };
    const auto across = span(map.x);
    std::tie(top_, bottom_) = span(map.y);
    std::tie(left_, right_) = across;
    clip_to(canvas);
  }

  void clip_to(Size canvas) {
    canvas_ = canvas;
    for (double* x : {&left_, &right_}) *x = std::clamp<double>(*x, 0, canvas.width);
    for (double* y : {&top_, &bottom_}) *y = std::clamp<double>(*y, 0, canvas.height);
    // A box that only touches the image can be left with a sliver of rounding error.
    constexpr double kSliver = 1e-6;
    gone_ |= !(width() > kSliver && height() > kSliver);
  }

  double left_;
  double top_;
  double right_;
  double bottom_;
  Size canvas_;
  bool gone_ = false;
};

}  // namespace

std::array<double, 4> corners_of(const Box& box, BoxFormat format) {
  const double x = box[0];
  const double y = box[1];
  if (format == BoxFormat::kXyxy) return {x, y, box[2], box[3]};
  if (format == BoxFormat::kXywh) return {x, y, x + box[2], y + box[3]};
  return {x - (box[2] / 2.0), y - (box[3] / 2.0), x + (box[2] / 2.0), y + (box[3] / 2.0)};
}

std::optional<Box> follow_box(const Plan& plan, const Box& box, BoxFormat format,
                              BoxFormat result_format) {
  const std::array<double, 4> corners = corners_of(box, format);
  if (!std::isfinite(corners[0] + corners[1] + corners[2] + corners[3]))
    fail<DataError>("the box [{}] is not finite", fmt::join(box, ", "));
  if (corners[2] < corners[0] || corners[3] < corners[1]) {
    fail<DataError>(
        "the box [{}] has a negative width or height{}", fmt::join(box, ", "),
        format == BoxFormat::kXyxy
            ? "; if boxes are a corner and a size, as COCO's are, pass box_format='xywh'"
            : "");
  }
  MovingBox moving(corners, plan.input_size());
  for (const Operation& operation : plan.operations()) std::visit(moving, operation);
  return moving.result(result_format);
}

}  // namespace headrace::image
