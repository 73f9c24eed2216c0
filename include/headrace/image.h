#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "headrace/fields.h"

/// The steps of `Dataset::decode_image`, with torchvision's arguments and meanings.
namespace headrace::image {

struct Size {
  int height = 0;
  int width = 0;
  bool operator==(const Size&) const = default;
};
HEADRACE_FIELDS(Size, height, width)

/// Bilinear and bicubic are antialiased. The two nearest modes are torch's.
enum class Interpolation : uint8_t { kBilinear, kBicubic, kNearest, kNearestExact };

enum class PaddingMode : uint8_t { kConstant, kEdge, kReflect, kSymmetric };

/// Scales to `size`, or, when `shorter_side` is set instead, keeps the aspect ratio.
struct Resize {
  std::optional<Size> size;
  std::optional<int> shorter_side;
  std::optional<int> max_size;  ///< A limit on the longer side; needs `shorter_side`.
  Interpolation interpolation = Interpolation::kBilinear;
};
HEADRACE_FIELDS(Resize, size, shorter_side, max_size, interpolation)

/// Cuts out the centre. A smaller image is padded with zeros.
struct CenterCrop {
  Size size;
};
HEADRACE_FIELDS(CenterCrop, size)

struct RandomCrop {
  Size size;
  std::array<int, 4> padding = {0, 0, 0, 0};  ///< Left, top, right, bottom.
  bool pad_if_needed = false;
  std::array<uint8_t, 3> fill = {0, 0, 0};
  PaddingMode padding_mode = PaddingMode::kConstant;
};
HEADRACE_FIELDS(RandomCrop, size, padding, pad_if_needed, fill, padding_mode)

struct RandomResizedCrop {
  Size size;
  std::array<double, 2> scale = {0.08, 1.0};         ///< Range of the crop's share of the area.
  std::array<double, 2> ratio = {3. / 4., 4. / 3.};  ///< Range of the crop's width over height.
  Interpolation interpolation = Interpolation::kBilinear;
};
HEADRACE_FIELDS(RandomResizedCrop, size, scale, ratio, interpolation)

struct RandomHorizontalFlip {
  double p = 0.5;
};
HEADRACE_FIELDS(RandomHorizontalFlip, p)

/// Gives float32 `(pixel / 255 - mean) / std`, with one value for all channels or one for each.
struct Normalize {
  std::vector<double> mean;
  std::vector<double> std;
};
HEADRACE_FIELDS(Normalize, mean, std)

/// `(grey level - offset) * scale` for each channel, in float32. Nothing can fuse that into one
/// rounding, so all hardware gives the same bits.
struct Normalization {
  std::array<float, 3> offset = {0, 0, 0};
  std::array<float, 3> scale = {1, 1, 1};
};

/// Every step. A stored plan holds the index of the alternative, so a new step goes at the end.
using Step = std::variant<Resize, CenterCrop, RandomCrop, RandomResizedCrop, RandomHorizontalFlip,
                          Normalize>;

}  // namespace headrace::image
