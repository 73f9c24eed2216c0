#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <variant>

#include "headrace/image.h"
#include "image/view.h"

// What steps do to one image, once their draws are made.
namespace headrace::image {

/// A sample's bits for each channel. Channels past the third use the third's.
using Levels = std::array<uint64_t, 3>;

struct Padding {
  PaddingMode mode = PaddingMode::kConstant;
  Levels fill = {0, 0, 0};
  int64_t mask_fill = 0;
};

/// Pads where `rect` reaches outside the image.
struct Crop {
  Rect rect;
  Padding padding;
};

struct Scale {
  Size size;
  Interpolation interpolation = Interpolation::kBilinear;
};

struct Flip {
  bool vertical = false;
};

/// An affine map of the plane, whose origin is the top left corner of an image.
struct Affine {
  std::array<double, 3> x = {1, 0, 0};  ///< The new x is `x[0] * x + x[1] * y + x[2]`.
  std::array<double, 3> y = {0, 1, 0};
};

struct Warp {
  Affine to_input;  ///< Gives the point of the input that a point of the result shows.
  Size size;
  Interpolation interpolation = Interpolation::kNearest;
  Padding outside;

  /// torchvision's bilinear warp blends the image's edge with zeros, whose levels these are. If it
  /// was given a fill, it then blends the edge with that too.
  Levels zero = {0, 0, 0};
  bool blends_fill = true;
};

/// A change of colour, with the meaning of torchvision's function of that name.
struct Adjust {
  enum class Kind : uint8_t {
    kBrightness,
    kContrast,
    kSaturation,
    kHue,
    kGrayscale,
    kPosterize,
    kSolarize,
    kAutocontrast,
    kEqualize,
  };
  Kind kind = Kind::kBrightness;
  double amount = 0;  ///< A factor, a shift of hue, a number of bits or a threshold in levels.
};

struct Sharpen {
  double factor = 1;
};

struct Blur {
  Size kernel;
  double sigma = 1;
};

/// Sets each sample in `rect` to `level`, plus standard normal noise times `spread`.
struct Erase {
  Rect rect;
  std::array<double, 3> level = {0, 0, 0};
  std::array<double, 3> spread = {0, 0, 0};
  std::optional<uint64_t> noise_key;
};

using Operation =
    std::variant<Crop, Scale, Flip, Warp, Adjust, Sharpen, Blur, Erase, SanitizeBoundingBoxes>;

/// Joins lambdas into one visitor.
template <typename... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

inline bool blends(Interpolation interpolation) {
  return interpolation == Interpolation::kBilinear || interpolation == Interpolation::kBicubic;
}

}  // namespace headrace::image
