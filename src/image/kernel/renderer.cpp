#include "image/kernel/renderer.h"

#include "core/fail.h"
#include "image/kernel/copy_window.h"
#include "image/kernel/wide_resample.h"

namespace headrace::image {
namespace {

/// Makes `axis`, whose input starts at `start`, read from an image that is reduced by `shrink`.
/// Returns where the input starts in that image.
int reduce(AxisWindow& axis, int start, int shrink) {
  const int end = start + axis.input;
  const int reduced_end = (end + shrink - 1) / shrink;
  axis.input = reduced_end - (start / shrink);
  axis.cut_before = static_cast<double>(start % shrink) / shrink;
  axis.cut_after = static_cast<double>((reduced_end * shrink) - end) / shrink;
  return start / shrink;
}

}  // namespace

void check_pixel_limit(Size size) {
  if (area(size) > kMaxPixels) {
    fail<DataError>("the steps make this image {} wide and {} high, over the limit of {} pixels",
                    size.width, size.height, kMaxPixels);
  }
}

Rect Renderer::prepare(std::span<const Pass> passes) {
  for (const Pass& pass : passes) check_pixel_limit(pass.window.size);
  passes_ = passes;
  return prepare_pass(passes.front());
}

void Renderer::render(View input, Destination destination) {
  for (size_t i = 0; i + 1 < passes_.size(); ++i) {
    const Size size = passes_[i].window.size;
    uint8_t* result = between_passes_[i % 2].take(area(size) * input.channels * input.sample_bytes);
    render_pass(passes_[i], input, {reinterpret_cast<std::byte*>(result)});
    input = View::planar(result, size, input.channels, input.sample_bytes)
                .crop(prepare_pass(passes_[i + 1]));
  }
  render_pass(passes_.back(), input, destination);
}

Rect Renderer::prepare_pass(const Pass& pass) {
  const Rect& source = pass.source;
  const Rect& window = pass.window;
  if (pass.pads()) return source;
  if (!pass.scales()) return {source.top + window.top, source.left + window.left, window.size};
  AxisWindow down{source.size.height, pass.scaled.height, window.top, window.size.height,
                  pass.flip_vertical};
  AxisWindow across{source.size.width, pass.scaled.width, window.left, window.size.width,
                    pass.flip};
  const int top = reduce(down, source.top + pass.reduction.top, pass.reduction.shrink);
  const int left = reduce(across, source.left + pass.reduction.left, pass.reduction.shrink);
  rows_.compute(down, pass.interpolation);
  columns_.compute(across, pass.interpolation);
  return {top + rows_.input_start,
          left + columns_.input_start,
          {rows_.input_length, columns_.input_length}};
}

void Renderer::render_pass(const Pass& pass, const View& input, Destination destination) {
  const Size size = pass.window.size;
  const bool wide = input.sample_bytes > 1;
  if (pass.scales() && wide) {
    resample_wide(input, rows_, columns_, destination.data, within_pass_);
  } else if (pass.scales()) {
    resample(input, rows_, columns_, destination, within_pass_);
  } else if (pass.pads()) {
    copy(pass, input, destination);
  } else if (!wide && input.pixel_stride != 1) {
    // Resampling with identity taps is the quickest way to split interleaved channels into planes.
    rows_.compute({size.height, size.height, 0, size.height, pass.flip_vertical},
                  pass.interpolation);
    columns_.compute({size.width, size.width, 0, size.width, pass.flip}, pass.interpolation);
    resample(input, rows_, columns_, destination, within_pass_);
  } else if (wide || pass.flips()) {
    Pass mirror = Pass::unchanged(size);
    mirror.flip = pass.flip;
    mirror.flip_vertical = pass.flip_vertical;
    copy(mirror, input, destination);
  } else {
    write_planes(input, destination);
  }
}

void Renderer::copy(const Pass& pass, const View& source, Destination destination) {
  if (destination.normalization == nullptr) {
    copy_window(source, pass, reinterpret_cast<uint8_t*>(destination.data));
    return;
  }
  uint8_t* levels = within_pass_.take(area(pass.window.size) * source.channels);
  copy_window(source, pass, levels);
  write_planes(View::planar(levels, pass.window.size, source.channels), destination);
}

}  // namespace headrace::image
