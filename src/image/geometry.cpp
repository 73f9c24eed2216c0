#include "image/geometry.h"

#include <algorithm>
#include <cmath>

namespace headrace::image {
namespace {

/// Python's `round`: halves go to the even neighbour.
double round_even(double value) {
  return std::nearbyint(value);
}

int draw_offset(int room, Random& random) {
  return static_cast<int>(random.below(room + 1));
}

int center_offset(int input, int crop) {
  if (crop > input) return -((crop - input) / 2);
  return static_cast<int>(round_even((input - crop) / 2.0));
}

std::optional<int> draw_padded_offset(int input, int crop, int before, int after,
                                      bool pad_if_needed, Random& random) {
  const int room = before + input + after - crop;
  if (room >= 0) return draw_offset(room, random) - before;
  if (!pad_if_needed) return std::nullopt;
  // The whole shortfall is added on both sides.
  return draw_offset(-room, random) - before + room;
}

/// The largest central crop whose aspect ratio is in range.
Rect fallback_crop(const RandomResizedCrop& step, Size input) {
  const auto side = [](double length) { return std::max(static_cast<int>(round_even(length)), 1); };
  const double ratio = static_cast<double>(input.width) / input.height;
  Size size = input;
  if (ratio < step.ratio[0]) size.height = side(input.width / step.ratio[0]);
  if (ratio > step.ratio[1]) size.width = side(input.height * step.ratio[1]);
  return {(input.height - size.height) / 2, (input.width - size.width) / 2, size};
}

}  // namespace

std::optional<Size> resized_size(const Resize& step, Size input) {
  if (!step.shorter_side) return step.size;
  int64_t shorter = *step.shorter_side;
  int64_t longer =
      shorter * std::max(input.height, input.width) / std::min(input.height, input.width);
  if (step.max_size && longer > *step.max_size) {
    shorter = std::max<int64_t>(*step.max_size * shorter / longer, 1);
    longer = *step.max_size;
  }
  if (longer > kMaxSide) return std::nullopt;
  const Size upright{static_cast<int>(longer), static_cast<int>(shorter)};
  return input.width <= input.height ? upright : Size{upright.width, upright.height};
}

Rect center_crop(const CenterCrop& step, Size input) {
  return {center_offset(input.height, step.size.height),
          center_offset(input.width, step.size.width), step.size};
}

std::optional<Rect> draw_crop(const RandomCrop& step, Size input, Random& random) {
  const auto top = draw_padded_offset(input.height, step.size.height, step.padding[1],
                                      step.padding[3], step.pad_if_needed, random);
  const auto left = draw_padded_offset(input.width, step.size.width, step.padding[0],
                                       step.padding[2], step.pad_if_needed, random);
  if (!top || !left) return std::nullopt;
  return Rect{*top, *left, step.size};
}

Rect draw_crop(const RandomResizedCrop& step, Size input, Random& random) {
  constexpr int kAttempts = 10;
  const double log_low = std::log(step.ratio[0]);
  const double log_high = std::log(step.ratio[1]);
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const double pixels =
        static_cast<double>(area(input)) * random.uniform(step.scale[0], step.scale[1]);
    const double ratio = std::exp(random.uniform(log_low, log_high));
    const double width = round_even(std::sqrt(pixels * ratio));
    const double height = round_even(std::sqrt(pixels / ratio));
    if (width > 0 && width <= input.width && height > 0 && height <= input.height) {
      const Size size{static_cast<int>(height), static_cast<int>(width)};
      const int top = draw_offset(input.height - size.height, random);
      const int left = draw_offset(input.width - size.width, random);
      return {top, left, size};
    }
  }
  return fallback_crop(step, input);
}

bool draw_flip(const RandomHorizontalFlip& step, Random& random) {
  return random.uniform() < step.p;
}

}  // namespace headrace::image
