#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/random.h"
#include "headrace/image.h"
#include "image/kernel/format.h"
#include "image/plan.h"
#include "image/step_op.h"
#include "image/value_scale.h"

namespace headrace::image {

/// Decoded, contiguous 8-bit pixels, which the caller owns.
struct Pixels {
  const uint8_t* data = nullptr;
  Size size;
  int channels = 3;     ///< 1 or 3.
  bool planar = false;  ///< [channels, height, width] rather than [height, width, channels].
};

/// Returns the memory for a result of that size, aligned for its format. It is called once per
/// image.
using Allocate = std::function<std::byte*(Size)>;

/// A list of steps, ready to run on one image at a time, from any number of threads.
class Pipeline {
 public:
  /// Throws ArgumentError for a step with impossible arguments. With `exif_orientation`, an encoded
  /// image is made upright before the steps.
  explicit Pipeline(const std::vector<Step>& steps, bool exif_orientation = false);

  /// Whether any step makes random draws.
  [[nodiscard]] bool random() const;
  [[nodiscard]] bool normalizes() const { return normalization_.has_value(); }

  /// Without a `Normalize` step, this is the normalisation that changes nothing.
  [[nodiscard]] Normalization normalization() const {
    return normalization_.value_or(Normalization{});
  }

  /// The default is channels first, as float32 if the pipeline normalises and as uint8 if not.
  [[nodiscard]] Format format() const { return format_; }
  void set_format(Format format) { format_ = format; }

  /// The size of every result, or nothing when it depends on an input size that is not given.
  [[nodiscard]] std::optional<Size> output_size(std::optional<Size> input) const;

  /// Throws ArgumentError unless the steps suit images with this many channels.
  void check_channels(int channels) const;

  /// Decodes a JPEG, PNG or WebP file, known by its content, into three channels and runs the
  /// steps. Throws DataError for a damaged file, whichever crop is drawn; the caller adds the
  /// file's name.
  void run(std::span<const std::byte> encoded, Random random, const Allocate& allocate) const;

  /// Runs the steps on decoded pixels. The draws and the result are those of the overload above.
  void run(const Pixels& pixels, Random random, const Allocate& allocate) const;

 private:
  void make_plan(Size input, Random random, Plan& plan) const;
  void finish(const View& region, const Allocate& allocate) const;

  std::vector<AnyStepOp> steps_;
  ValueScale values_;
  std::optional<Normalization> normalization_;  ///< That of `values_`, computed once.
  Format format_;
  bool exif_orientation_;
};

}  // namespace headrace::image
