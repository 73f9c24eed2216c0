#include "image/kernel/renderer.h"

#include "core/fail.h"
#include "image/kernel/copy_window.h"

namespace headrace::image {

Rect Renderer::prepare(std::span<const Pass> passes) {
  for (const Pass& pass : passes) {
    if (const Size size = pass.window.size; area(size) > kMaxPixels) {
      fail<DataError>("the steps make this image {} wide and {} high, over the limit of {} pixels",
                      size.width, size.height, kMaxPixels);
    }
  }
  passes_ = passes;
  return prepare_pass(passes.front());
}

void Renderer::render(View input, Destination destination) {
  for (size_t i = 0; i + 1 < passes_.size(); ++i) {
    const Size size = passes_[i].window.size;
    uint8_t* result = between_passes_[i % 2].take(area(size) * input.channels);
    render_pass(passes_[i], input, {reinterpret_cast<std::byte*>(result)});
    input = View::planar(result, size, input.channels).crop(prepare_pass(passes_[i + 1]));
  }
  render_pass(passes_.back(), input, destination);
}

Rect Renderer::prepare_pass(const Pass& pass) {
  const Rect& source = pass.source;
  const Rect& window = pass.window;
  if (pass.pads()) return source;
  if (!pass.scales()) return {source.top + window.top, source.left + window.left, window.size};
  rows_.compute({source.size.height, pass.scaled.height, window.top, window.size.height},
                pass.interpolation);
  columns_.compute(
      {source.size.width, pass.scaled.width, window.left, window.size.width, pass.flip},
      pass.interpolation);
  return {source.top + rows_.input_start,
          source.left + columns_.input_start,
          {rows_.input_length, columns_.input_length}};
}

void Renderer::render_pass(const Pass& pass, const View& input, Destination destination) {
  const Size size = pass.window.size;
  if (pass.scales()) {
    resample(input, rows_, columns_, destination, within_pass_);
  } else if (pass.pads()) {
    copy(pass, input, destination);
  } else if (input.pixel_stride != 1) {
    // Resampling with identity taps is the quickest way to split interleaved channels into planes.
    rows_.compute({size.height, size.height, 0, size.height}, pass.interpolation);
    columns_.compute({size.width, size.width, 0, size.width, pass.flip}, pass.interpolation);
    resample(input, rows_, columns_, destination, within_pass_);
  } else if (pass.flip) {
    Pass mirror = Pass::unchanged(size);
    mirror.flip = true;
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
