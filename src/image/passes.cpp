#include "image/passes.h"

#include <algorithm>

namespace headrace::image {
namespace {

/// Returns the next length on the way to `target`. The kernel rounds each product, which would show
/// in a sum of a hundred. So a steep shrink goes in stages, each fine enough not to change the
/// result.
int next_length(int length, int target) {
  constexpr int kMaxShrink = 16;
  const int shortest = (length + kMaxShrink - 1) / kMaxShrink;
  return shortest <= target ? target : std::max(shortest, target * 8);
}

}  // namespace

void Passes::start(Size input, Reduction reduction) {
  passes_.clear();
  passes_.emplace_back(Pass::unchanged(input)).reduction = reduction;
}

std::span<const Operation> Passes::fold(std::span<const Operation> operations) {
  for (; !operations.empty(); operations = operations.subspan(1)) {
    const Operation& next = operations.front();
    if (const auto* cut = std::get_if<Crop>(&next)) {
      crop(cut->rect, cut->padding);
    } else if (const auto* scaling = std::get_if<Scale>(&next)) {
      resize(scaling->size, scaling->interpolation);
    } else if (const auto* mirror = std::get_if<Flip>(&next)) {
      flip(mirror->vertical);
    } else if (!std::holds_alternative<SanitizeBoundingBoxes>(next)) {
      break;
    }
  }
  return operations;
}

void Passes::crop(Rect rect, const Padding& padding) {
  if (!rect.within(size())) plain_pass(true).padding = padding;
  Pass& pass = passes_.back();
  const int left = pass.flip ? pass.window.size.width - rect.right() : rect.left;
  const int top = pass.flip_vertical ? pass.window.size.height - rect.bottom() : rect.top;
  pass.window = {pass.window.top + top, pass.window.left + left, rect.size};
}

void Passes::resize(Size target, Interpolation interpolation) {
  while (size() != target) {
    const int shrink = passes_.back().scales() ? 1 : passes_.back().reduction.shrink;
    const Size stage{next_length(size().height / shrink, target.height),
                     next_length(size().width / shrink, target.width)};
    scale(blends(interpolation) ? stage : target, interpolation);
  }
}

void Passes::flip(bool vertical) {
  bool& flipped = vertical ? passes_.back().flip_vertical : passes_.back().flip;
  flipped = !flipped;
}

void Passes::scale(Size target, Interpolation interpolation) {
  // A pass flips last. Bilinear and bicubic filters are symmetric, so an earlier flip may move
  // after them. The nearest modes are not.
  Pass& pass = plain_pass(blends(interpolation));
  pass.scaled = target;
  pass.window = {0, 0, target};
  pass.interpolation = interpolation;
}

Pass& Passes::plain_pass(bool may_flip) {
  Pass& last = passes_.back();
  const Rect window = last.window;
  if (last.scales() || last.pads() || (last.flips() && !may_flip)) {
    return passes_.emplace_back(Pass::unchanged(window.size));
  }
  last.source = {last.source.top + window.top, last.source.left + window.left, window.size};
  last.scaled = window.size;
  last.window = {0, 0, window.size};
  return last;
}

}  // namespace headrace::image
