#pragma once

#include <span>
#include <vector>

#include "image/pass.h"

namespace headrace::image {

/// Folds crops, resizes and flips into as few passes as give the same picture.
class Passes {
 public:
  /// Starts again with one pass that changes nothing, and keeps its memory. A reduced input needs
  /// operations whose `Plan::allowed_shrink` allows it.
  void start(Size input, Reduction reduction = {});

  /// Folds in the crops, resizes and flips that `operations` starts with, and returns the rest.
  std::span<const Operation> fold(std::span<const Operation> operations);

  /// Pads where `rect` reaches outside the image.
  void crop(Rect rect, const Padding& padding = {});
  void resize(Size target, Interpolation interpolation);
  void flip(bool vertical = false);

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
