#pragma once

#include <span>
#include <vector>

#include "image/pass.h"

namespace headrace::image {

/// Folds one image's crops, resizes and flips into as few passes as give the same picture.
class Plan {
 public:
  /// Begins again with one pass that changes nothing, and keeps the memory.
  void start(Size input);

  /// Pads where `rect` overhangs.
  void crop(Rect rect, const Padding& padding = {});
  void resize(Size target, Interpolation interpolation);
  void flip();

  [[nodiscard]] Size size() const { return passes_.back().window.size; }
  [[nodiscard]] std::span<const Pass> passes() const { return passes_; }

 private:
  /// The last pass, or a new one, with its whole source in its window.
  Pass& plain_pass(bool may_flip);
  void scale(Size target, Interpolation interpolation);

  std::vector<Pass> passes_;
};

}  // namespace headrace::image
