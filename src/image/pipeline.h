#pragma once

#include <optional>
#include <span>

#include "core/random.h"
#include "headrace/image.h"
#include "image/step_op.h"

namespace headrace::image {

/// Checked steps, ready to draw the plan of one image at a time, from any number of threads.
class Pipeline {
 public:
  /// The steps of a view follow those that all views share, and draw from a generator of their own.
  /// `random_size` says that the input's size was drawn. Throws ArgumentError for a step with
  /// impossible arguments.
  explicit Pipeline(std::span<const Step> steps, std::span<const Step> view_steps = {},
                    int sample_bytes = 1, bool random_size = false);

  /// Whether the shared steps make random draws, and whether the view's do.
  [[nodiscard]] bool random() const { return steps_.random(); }
  [[nodiscard]] bool random_view() const { return view_steps_.random(); }

  [[nodiscard]] const StepContext& context() const { return context_; }
  [[nodiscard]] bool normalizes() const { return context_.values.normalizes(); }

  /// Without a `Normalize` step, this is the normalisation that changes nothing.
  [[nodiscard]] const Normalization& normalization() const { return normalization_; }

  /// The size of every result, or nothing when it depends on a draw or on an input size that is not
  /// given.
  [[nodiscard]] std::optional<Size> output_size(std::optional<Size> input) const;

  /// Throws ArgumentError unless the steps suit images with this many channels.
  void check_channels(int channels) const;

  /// Throws DataError if an image of this size does not suit the steps.
  void make_plan(Size input, Random random, Random view_random, Plan& plan) const;

 private:
  StepContext context_;
  StepList steps_;
  StepList view_steps_;
  Normalization normalization_;
};

}  // namespace headrace::image
