#include "image/processor.h"

#include <algorithm>
#include <utility>

#include "image/codec/decode.h"
#include "image/codec/exif.h"
#include "image/codec/orientation.h"

namespace headrace::image {
namespace {

Rect bounding_rect(const Rect& one, const Rect& other) {
  const int top = std::min(one.top, other.top);
  const int left = std::min(one.left, other.left);
  return {
      top,
      left,
      {std::max(one.bottom(), other.bottom()) - top, std::max(one.right(), other.right()) - left}};
}

}  // namespace

Processor& Processor::of_this_thread() {
  thread_local Processor processor;
  return processor;
}

void Processor::load(const Input& input, const LoadOptions& options, const MakePlans& make_plans) {
  reduction_ = {};
  if (const View* const given = std::get_if<View>(&input)) {
    const Rect region = prepare(make_plans(given->size));
    const Decoded part = options.samples
                             ? convert_samples(*given, region, *options.samples, decoded_)
                             : Decoded{given->crop(region)};
    pixels_ = part.view;
    losses_ = part.losses;
    return;
  }
  const auto file = std::get<std::span<const std::byte>>(input);
  const Orientation orientation(options.exif_orientation ? read_orientation(file) : 1);
  const auto choose_region = [&](Size stored, int max_shrink) -> Region {
    const std::span<const Plan> plans = make_plans(orientation.upright_size(stored));
    int shrink = options.draft ? max_shrink : 1;
    for (const Plan& plan : plans) shrink = plan.allowed_shrink(shrink);
    reduction_ = orientation.reduction(stored, shrink);
    const Size reduced{(stored.height + shrink - 1) / shrink, (stored.width + shrink - 1) / shrink};
    return {orientation.stored_region(prepare(plans), reduced), shrink};
  };
  const Decoded decoded = decode(file, options.samples.value(), std::cref(choose_region), decoded_);
  pixels_ = orientation.apply(decoded.view, upright_);
  losses_ = decoded.losses;
}

Rect Processor::prepare(std::span<const Plan> plans) {
  // The first plan comes last, since it is the first to be rendered.
  for (size_t i = plans.size(); i-- > 0;) {
    prepared_ = &plans[i];
    read_ = renderer_.prepare(plans[i], reduction_);
    region_ = i + 1 == plans.size() ? read_ : bounding_rect(region_, read_);
  }
  return region_;
}

void Processor::render(const Plan& plan, const Output& out) {
  if (std::exchange(prepared_, nullptr) != &plan) read_ = renderer_.prepare(plan, reduction_);
  renderer_.render(pixels_.crop({read_.top - region_.top, read_.left - region_.left, read_.size}),
                   out);
}

void Processor::widen_classes() {
  const Planes wide = Planes::in(widened_, pixels_.size, 1, sizeof(int64_t));
  auto* out = wide.plane<int64_t>(0);
  for (int y = 0; y < wide.size.height; ++y) {
    const uint8_t* in = pixels_.row(0, y);
    for (int x = 0; x < wide.size.width; ++x, in += pixels_.pixel_stride)
      *out++ = pixels_.sample_bytes == 1 ? *in : sample_at<uint16_t>(in);
  }
  pixels_ = wide.view();
}

}  // namespace headrace::image
