#pragma once

#include <optional>

#include "core/random.h"
#include "headrace/image.h"
#include "image/view.h"

// Where each step cuts, by torchvision's rules. The order and number of draws are part of the
// cursor's format. A rectangle that overhangs the input stands for padding.
namespace headrace::image {

/// The longest side that an argument or a resized image may have; sums of a few still fit an int.
inline constexpr int kMaxSide = 1 << 27;

/// Nothing if the longer side would exceed kMaxSide.
std::optional<Size> resized_size(const Resize& step, Size input);

Rect center_crop(const CenterCrop& step, Size input);

/// Nothing if the padded input is smaller than the crop.
std::optional<Rect> draw_crop(const RandomCrop& step, Size input, Random& random);

Rect draw_crop(const RandomResizedCrop& step, Size input, Random& random);

bool draw_flip(const RandomHorizontalFlip& step, Random& random);

}  // namespace headrace::image
