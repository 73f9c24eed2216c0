#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <variant>

#include "image/codec/samples.h"
#include "image/kernel/plan_renderer.h"

namespace headrace::image {

/// The bytes of an image file, or pixels.
using Input = std::variant<std::span<const std::byte>, View>;

struct LoadOptions {
  /// Without it, pixels stay as they are. Files need it.
  std::optional<Samples> samples = Samples::kRgb;
  bool exif_orientation = false;
  bool draft = false;
};

/// Gets the size of the upright image, and returns plans that live as long as the image is used.
using MakePlans = std::function<std::span<const Plan>(Size)>;

/// Loads one image at a time, and runs plans on it. It keeps its memory from one to the next.
class Processor {
 public:
  static Processor& of_this_thread();

  /// Decodes what the plans read, once. Throws DataError for a damaged file, whichever crops are
  /// drawn; the caller adds the file's name.
  void load(const Input& input, const LoadOptions& options, const MakePlans& make_plans);

  [[nodiscard]] const Losses& losses() const { return losses_; }

  /// Runs one of the plans on the loaded image.
  void render(const Plan& plan, const Output& out);

  /// Makes the loaded class numbers int64, so that they can be padded with any number.
  void widen_classes();
  [[nodiscard]] int sample_bytes() const { return pixels_.sample_bytes; }

 private:
  Rect prepare(std::span<const Plan> plans);

  View pixels_;
  Rect region_;  ///< Where `pixels_` lie in the upright, reduced image.
  Reduction reduction_;
  Losses losses_;
  const Plan* prepared_ =
      nullptr;  ///< The plan that `renderer_` is ready for, which reads `read_`.
  Rect read_;
  PlanRenderer renderer_;
  Scratch decoded_;
  Scratch upright_;
  Scratch widened_;
};

}  // namespace headrace::image
