#pragma once

#include <span>
#include <vector>

#include "image/pass.h"

namespace headrace::image {

/// Folds one image's crops, resizes and flips into as few passes as give the same picture.
class Plan {
 public:
  /// Resets the plan to one pass that changes nothing, and keeps its memory.
  void start(Size input);

  /// Pads where `rect` reaches outside the image.
  void crop(Rect rect, const Padding& padding = {});
  void resize(Size target, Interpolation interpolation);
  void flip();

  [[nodiscard]] Size size() const { return passes_.back().window.size; }
  [[nodiscard]] std::span<const Pass> passes() const { return passes_; }

 private:
  /// Returns a pass that neither resizes nor pads yet. That is the last pass if it can take more
  /// work, and a new one if not.
  Pass& plain_pass(bool may_flip);
  void scale(Size target, Interpolation interpolation);

  std::vector<Pass> passes_;
};

}  // namespace headrace::image
