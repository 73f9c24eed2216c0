#include "image/kernel/plan_renderer.h"

#include <utility>

#include "image/kernel/color.h"
#include "image/kernel/erase.h"
#include "image/kernel/filter.h"
#include "image/kernel/warp.h"

namespace headrace::image {

Rect PlanRenderer::prepare(const Plan& plan, Reduction reduction) {
  plan_ = &plan;
  passes_.start(plan.input_size(), reduction);
  rest_ = passes_.fold(plan.operations());
  for (const Operation& operation : rest_) {
    if (const auto* turn = std::get_if<Warp>(&operation)) check_pixel_limit(turn->size);
  }
  check_pixel_limit(plan.size());
  return renderer_.prepare(passes_.passes());
}

void PlanRenderer::render(View input, const Output& out) {
  last_used_ = 0;
  while (true) {
    if (rest_.empty() && out.is_direct(input.sample_bytes)) {
      renderer_.render(input, {out.data, out.normalization});
      break;
    }
    Planes planes = spare(input, passes_.size());
    renderer_.render(input, {reinterpret_cast<std::byte*>(planes.data)});
    planes = change(planes);
    if (rest_.empty()) {
      write_in_format(planes, out);
      break;
    }
    passes_.start(planes.size);
    rest_ = passes_.fold(rest_);
    input = planes.view().crop(renderer_.prepare(passes_.passes()));
  }
  for (const Erase& erase : plan_->result_erasures())
    erase_values(out, plan_->size(), input.channels, erase);
}

Planes PlanRenderer::change(Planes planes) {
  const auto replace = [&](Size size) { return std::exchange(planes, spare(planes.view(), size)); };
  for (; !rest_.empty(); rest_ = rest_.subspan(1)) {
    const Operation& next = rest_.front();
    if (const auto* adjust = std::get_if<Adjust>(&next)) {
      adjust_color(planes, *adjust);
    } else if (const auto* erase = std::get_if<Erase>(&next)) {
      erase_pixels(planes, *erase);
    } else if (const auto* turn = std::get_if<Warp>(&next)) {
      const Planes before = replace(turn->size);
      warp(before, *turn, planes, within_operation_);
    } else if (const auto* gaussian = std::get_if<Blur>(&next)) {
      const Planes before = replace(planes.size);
      blur(before, *gaussian, planes, within_operation_);
    } else if (const auto* sharpness = std::get_if<Sharpen>(&next)) {
      const Planes before = replace(planes.size);
      sharpen(before, *sharpness, planes);
    } else if (!std::holds_alternative<SanitizeBoundingBoxes>(next)) {
      break;
    }
  }
  return planes;
}

Planes PlanRenderer::spare(const View& like, Size size) {
  last_used_ ^= 1;
  return Planes::in(planes_[last_used_], size, like.channels, like.sample_bytes);
}

}  // namespace headrace::image
