#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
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

/// The channels and the depth of decoded pixels.
enum class ColorMode : uint8_t { kRgb, kGray, kGray16 };

/// The four numbers of a box, in pixels: two corners, a corner and the size, or the centre and the
/// size.
enum class BoxFormat : uint8_t { kXyxy, kXywh, kCxcywh };

/// The bounds of a uniform draw.
using Range = std::array<double, 2>;

/// The value of new pixels in each channel. After a `Normalize` it is a normalised value.
using Fill = std::array<double, 3>;

/// The value of new pixels in masks. Without it they get the step's `fill` if that is one whole
/// number, as in torchvision, and 0 if not.
using MaskFill = std::optional<int64_t>;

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
  MaskFill mask_fill;
  std::optional<Fill> wide_fill;  ///< In place of `fill`, for fractions and 16-bit levels.
};
HEADRACE_FIELDS(RandomCrop, size, padding, pad_if_needed, fill, padding_mode, mask_fill, wide_fill)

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
/// 16-bit pixels are divided by 65535.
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

struct RandomVerticalFlip {
  double p = 0.5;
};
HEADRACE_FIELDS(RandomVerticalFlip, p)

struct Pad {
  std::array<int, 4> padding = {0, 0, 0, 0};  ///< Left, top, right, bottom. A negative one crops.
  Fill fill = {0, 0, 0};
  PaddingMode padding_mode = PaddingMode::kConstant;
  MaskFill mask_fill;
};
HEADRACE_FIELDS(Pad, padding, fill, padding_mode, mask_fill)

/// Makes those of the four changes that have a range, in a random order.
struct ColorJitter {
  std::optional<Range> brightness;  ///< This and the next two are factors, and 1 changes nothing.
  std::optional<Range> contrast;
  std::optional<Range> saturation;
  std::optional<Range> hue;  ///< A share of the colour circle, from -0.5 to 0.5.
};
HEADRACE_FIELDS(ColorJitter, brightness, contrast, saturation, hue)

struct RandomGrayscale {
  double p = 0.1;
};
HEADRACE_FIELDS(RandomGrayscale, p)

struct GaussianBlur {
  std::array<int, 2> kernel_size = {0, 0};  ///< Across and down. Both are odd.
  Range sigma = {0.1, 2.0};
};
HEADRACE_FIELDS(GaussianBlur, kernel_size, sigma)

/// Inverts the values from `threshold` up. After a `Normalize` that is a normalised value.
struct RandomSolarize {
  double threshold = 0;
  double p = 0.5;
};
HEADRACE_FIELDS(RandomSolarize, threshold, p)

struct RandomRotation {
  Range degrees = {0, 0};  ///< Anticlockwise.
  Interpolation interpolation = Interpolation::kNearest;
  bool expand = false;
  std::optional<std::array<double, 2>> center;  ///< x and y, from the top left corner.
  Fill fill = {0, 0, 0};
  MaskFill mask_fill;
};
HEADRACE_FIELDS(RandomRotation, degrees, interpolation, expand, center, fill, mask_fill)

struct RandomAffine {
  Range degrees = {0, 0};                    ///< Clockwise.
  std::array<double, 2> translate = {0, 0};  ///< The largest shares of the width and the height.
  Range scale = {1, 1};
  Range shear_x = {0, 0};  ///< In degrees, as is `shear_y`.
  Range shear_y = {0, 0};
  Interpolation interpolation = Interpolation::kNearest;
  Fill fill = {0, 0, 0};
  std::optional<std::array<double, 2>> center;
  MaskFill mask_fill;
};
HEADRACE_FIELDS(RandomAffine, degrees, translate, scale, shear_x, shear_y, interpolation, fill,
                center, mask_fill)

struct RandAugment {
  int num_ops = 2;
  int magnitude = 9;
  int num_magnitude_bins = 31;
  Interpolation interpolation = Interpolation::kNearest;
  std::optional<Fill> fill;  ///< Without it, new pixels are black.
  MaskFill mask_fill;
};
HEADRACE_FIELDS(RandAugment, num_ops, magnitude, num_magnitude_bins, interpolation, fill, mask_fill)

struct TrivialAugmentWide {
  int num_magnitude_bins = 31;
  Interpolation interpolation = Interpolation::kNearest;
  std::optional<Fill> fill;
  MaskFill mask_fill;
};
HEADRACE_FIELDS(TrivialAugmentWide, num_magnitude_bins, interpolation, fill, mask_fill)

enum class AutoAugmentPolicy : uint8_t { kImagenet, kCifar10, kSvhn };

struct AutoAugment {
  AutoAugmentPolicy policy = AutoAugmentPolicy::kImagenet;
  Interpolation interpolation = Interpolation::kNearest;
  std::optional<Fill> fill;
  MaskFill mask_fill;
};
HEADRACE_FIELDS(AutoAugment, policy, interpolation, fill, mask_fill)

struct RandomErasing {
  double p = 0.5;
  Range scale = {0.02, 0.33};                 ///< Of the rectangle's share of the area.
  Range ratio = {0.3, 3.3};                   ///< Of its height over its width.
  std::optional<Fill> value = Fill{0, 0, 0};  ///< Without it, values are standard normal noise.
};
HEADRACE_FIELDS(RandomErasing, p, scale, ratio, value)

/// Scales the image to fit into `target_size`, times a factor from `scale_range`.
struct ScaleJitter {
  std::array<int, 2> target_size = {0, 0};  ///< Width and height, as torchvision reads it.
  Range scale_range = {0.1, 2.0};
  Interpolation interpolation = Interpolation::kBilinear;
};
HEADRACE_FIELDS(ScaleJitter, target_size, scale_range, interpolation)

/// Scales the shorter side to one of `min_size`, unless the longer would pass `max_size`.
struct RandomShortestSize {
  std::vector<int> min_size;
  std::optional<int> max_size;
  Interpolation interpolation = Interpolation::kBilinear;
};
HEADRACE_FIELDS(RandomShortestSize, min_size, max_size, interpolation)

/// Drops the boxes that are too small at this point. Empty ones go without it.
struct SanitizeBoundingBoxes {
  double min_size = 1;
  double min_area = 1;
};
HEADRACE_FIELDS(SanitizeBoundingBoxes, min_size, min_area)

/// Gives the boxes in this format, in place of the one that they came in.
struct ConvertBoundingBoxFormat {
  BoxFormat format = BoxFormat::kXyxy;
};
HEADRACE_FIELDS(ConvertBoundingBoxFormat, format)

struct RandomApply;
struct RandomChoice;

/// Every step. A stored plan holds the index of the alternative, so a new step goes at the end.
using Step =
    std::variant<Resize, CenterCrop, RandomCrop, RandomResizedCrop, RandomHorizontalFlip, Normalize,
                 RandomVerticalFlip, Pad, ColorJitter, RandomGrayscale, GaussianBlur,
                 RandomSolarize, RandomRotation, RandomAffine, RandAugment, TrivialAugmentWide,
                 AutoAugment, RandomErasing, ScaleJitter, RandomShortestSize, SanitizeBoundingBoxes,
                 RandomApply, RandomChoice, ConvertBoundingBoxFormat>;

/// Runs all of `steps` with probability `p`, and else none.
struct RandomApply {
  std::vector<Step> steps;
  double p = 0.5;
};

/// Runs one of the lists of steps.
struct RandomChoice {
  std::vector<std::vector<Step>> choices;
  std::vector<double> p;  ///< A weight for each. Without any they are equally likely.
};

// These need `Step` to be complete, which it is only now.
HEADRACE_FIELDS(RandomApply, steps, p)
HEADRACE_FIELDS(RandomChoice, choices, p)

/// One of several results of a decode, which becomes the column `name`.
struct NamedView {
  std::string name;
  std::vector<Step> steps;
};
HEADRACE_FIELDS(NamedView, name, steps)

}  // namespace headrace::image
