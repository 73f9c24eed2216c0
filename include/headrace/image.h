#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

/// The steps of `Dataset::decode_image`, with torchvision's arguments and meanings.
namespace headrace::image {

struct Size {
  int height = 0;
  int width = 0;
  bool operator==(const Size&) const = default;
};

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

/// Cuts out the centre. A smaller image is padded with zeros.
struct CenterCrop {
  Size size;
};

struct RandomCrop {
  Size size;
  std::array<int, 4> padding = {0, 0, 0, 0};  ///< Left, top, right, bottom.
  bool pad_if_needed = false;
  std::array<uint8_t, 3> fill = {0, 0, 0};
  PaddingMode padding_mode = PaddingMode::kConstant;
};

struct RandomResizedCrop {
  Size size;
  std::array<double, 2> scale = {0.08, 1.0};         ///< Range of the crop's share of the area.
  std::array<double, 2> ratio = {3. / 4., 4. / 3.};  ///< Range of the crop's width over height.
  Interpolation interpolation = Interpolation::kBilinear;
};

struct RandomHorizontalFlip {
  double p = 0.5;
};

/// Gives float32 `(pixel / 255 - mean) / std`, with one value for all channels or one for each.
struct Normalize {
  std::vector<double> mean;
  std::vector<double> std;
};

/// `(grey level - offset) * scale` for each channel, in float32. Nothing can fuse that into one
/// rounding, so all hardware gives the same bits.
struct Normalization {
  std::array<float, 3> offset = {0, 0, 0};
  std::array<float, 3> scale = {1, 1, 1};
};

using Step = std::variant<Resize, CenterCrop, RandomCrop, RandomResizedCrop, RandomHorizontalFlip,
                          Normalize>;

}  // namespace headrace::image
