#pragma once

#include <array>
#include <span>

#include "image/kernel/kernel.h"
#include "image/kernel/scratch.h"
#include "image/kernel/taps.h"
#include "image/pass.h"

namespace headrace::image {

/// Throws DataError if the steps make an image too large.
void check_pixel_limit(Size size);

/// Runs `Passes`, in memory that it keeps from one image to the next. Only one thread may use it.
class Renderer {
 public:
  /// Returns the part of the input that `passes` read. `passes` must live until `render` returns.
  Rect prepare(std::span<const Pass> passes);

  /// `input` is the part that `prepare` returned. Only 8-bit samples can be normalised here.
  void render(View input, Destination destination);

 private:
  Rect prepare_pass(const Pass& pass);
  void render_pass(const Pass& pass, const View& input, Destination destination);
  void copy(const Pass& pass, const View& source, Destination destination);

  std::span<const Pass> passes_;
  Taps rows_;
  Taps columns_;
  Scratch within_pass_;
  std::array<Scratch, 2> between_passes_;
};

}  // namespace headrace::image
