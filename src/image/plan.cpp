#include "image/plan.h"

#include <algorithm>

namespace headrace::image {
namespace {

bool blends(Interpolation interpolation) {
  return interpolation == Interpolation::kBilinear || interpolation == Interpolation::kBicubic;
}

/// Returns the next length on the way to `target`. The kernel rounds each product, which would show
/// in a sum of a hundred. So a steep shrink goes in stages, each fine enough not to change the
/// result.
int next_length(int length, int target) {
  constexpr int kMaxShrink = 16;
  const int shortest = (length + kMaxShrink - 1) / kMaxShrink;
  return shortest <= target ? target : std::max(shortest, target * 8);
}

}  // namespace

void Plan::start(Size input) {
  passes_.clear();
  passes_.push_back(Pass::unchanged(input));
}

void Plan::crop(Rect rect, const Padding& padding) {
  if (!rect.within(size())) plain_pass(true).padding = padding;
  Pass& pass = passes_.back();
  const int left = pass.flip ? pass.window.size.width - rect.right() : rect.left;
  pass.window = {pass.window.top + rect.top, pass.window.left + left, rect.size};
}

void Plan::resize(Size target, Interpolation interpolation) {
  while (size() != target) {
    const Size stage{next_length(size().height, target.height),
                     next_length(size().width, target.width)};
    scale(blends(interpolation) ? stage : target, interpolation);
  }
}

void Plan::flip() {
  passes_.back().flip = !passes_.back().flip;
}

void Plan::scale(Size target, Interpolation interpolation) {
  // A pass flips last. Bilinear and bicubic filters are symmetric, so an earlier flip may move
  // after them. The nearest modes are not.
  Pass& pass = plain_pass(blends(interpolation));
  pass.scaled = target;
  pass.window = {0, 0, target};
  pass.interpolation = interpolation;
}

Pass& Plan::plain_pass(bool may_flip) {
  Pass& last = passes_.back();
  const Rect window = last.window;
  if (last.scales() || last.pads() || (last.flip && !may_flip)) {
    return passes_.emplace_back(Pass::unchanged(window.size));
  }
  last.source = {last.source.top + window.top, last.source.left + window.left, window.size};
  last.scaled = window.size;
  last.window = {0, 0, window.size};
  return last;
}

}  // namespace headrace::image
