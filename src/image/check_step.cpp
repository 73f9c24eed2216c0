#include "image/check_step.h"

#include <cmath>
#include <string_view>

#include "core/fail.h"
#include "image/geometry.h"

namespace headrace::image {
namespace {

void check_length(std::string_view what, int length, int least = 1) {
  if (length < least || length > kMaxSide) {
    fail<ArgumentError>("{} must be from {} to {}, got {}", what, least, kMaxSide, length);
  }
}

void check_size(std::string_view step, Size size) {
  check_length(fmt::format("{}: the height in size", step), size.height);
  check_length(fmt::format("{}: the width in size", step), size.width);
  if (area(size) > kMaxPixels) {
    fail<ArgumentError>("{}: size ({}, {}) is over the limit of {} pixels", step, size.height,
                        size.width, kMaxPixels);
  }
}

void check(const Resize& step) {
  if (step.size.has_value() == step.shorter_side.has_value()) {
    fail<ArgumentError>("Resize: give either a size or the length of the shorter side");
  }
  if (step.size) check_size("Resize", *step.size);
  if (step.shorter_side) check_length("Resize: size", *step.shorter_side);
  if (!step.max_size) return;
  if (!step.shorter_side) {
    fail<ArgumentError>("Resize: max_size needs a size that is one number, the shorter side");
  }
  check_length("Resize: max_size", *step.max_size, *step.shorter_side + 1);
}

void check(const CenterCrop& step) {
  check_size("CenterCrop", step.size);
}

void check(const RandomCrop& step) {
  check_size("RandomCrop", step.size);
  for (const int side : step.padding) check_length("RandomCrop: padding", side, 0);
}

void check(const RandomResizedCrop& step) {
  check_size("RandomResizedCrop", step.size);
  const auto is_range = [](std::array<double, 2> range) {
    return range[0] >= 0 && range[0] <= range[1] && range[1] > 0 && std::isfinite(range[1]);
  };
  if (!is_range(step.scale)) {
    fail<ArgumentError>(
        "RandomResizedCrop: scale must be (low, high) with 0 <= low <= high and 0 < high, "
        "got ({}, {})",
        step.scale[0], step.scale[1]);
  }
  if (!is_range(step.ratio) || step.ratio[0] == 0) {
    fail<ArgumentError>(
        "RandomResizedCrop: ratio must be (low, high) with 0 < low <= high, got ({}, {})",
        step.ratio[0], step.ratio[1]);
  }
}

void check(const RandomHorizontalFlip& step) {
  if (std::isnan(step.p) || step.p < 0 || step.p > 1) {
    fail<ArgumentError>("RandomHorizontalFlip: p must be from 0 to 1, got {}", step.p);
  }
}

void check_per_channel(std::string_view name, const std::vector<double>& values) {
  if (values.size() != 1 && values.size() != 3) {
    fail<ArgumentError>("Normalize: {} must have 1 or 3 values, got {}", name, values.size());
  }
  for (const double value : values) {
    if (!std::isfinite(value))
      fail<ArgumentError>("Normalize: {} must be finite, got {}", name, value);
  }
}

void check(const Normalize& step) {
  check_per_channel("mean", step.mean);
  check_per_channel("std", step.std);
  for (const double value : step.std) {
    if (value == 0) fail<ArgumentError>("Normalize: std must not be zero");
  }
}

}  // namespace

void check_step(const Step& step) {
  std::visit([](const auto& alternative) { check(alternative); }, step);
}

}  // namespace headrace::image
