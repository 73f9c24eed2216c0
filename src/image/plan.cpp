#include "image/plan.h"

#include <algorithm>
#include <bit>

#include "core/column/convert.h"
#include "core/fail.h"

namespace headrace::image {

uint64_t mask_fill_bits(int64_t fill, DType dtype) {
  uint64_t bits = 0;
  if (convert(reinterpret_cast<const std::byte*>(&fill), DType::kInt64,
              reinterpret_cast<std::byte*>(&bits), dtype, 1)) {
    fail<ArgumentError>("a step fills masks with {}, which {} cannot hold; cast the masks first",
                        fill, name_of(dtype));
  }
  return bits;
}

void Plan::start(Size input) {
  input_ = size_ = input;
  operations_.clear();
  result_erasures_.clear();
  largest_fill_ = 0;
}

void Plan::follow_as_mask(const Plan& image, DType dtype) {
  start(image.input_);
  const auto use_mask_fill = [&](Padding& padding) {
    padding.fill.fill(mask_fill_bits(padding.mask_fill, dtype));
    largest_fill_ = std::max(largest_fill_, padding.fill[0]);
  };
  const Overloaded follow{[&](Crop crop) {
                            use_mask_fill(crop.padding);
                            add(crop);
                          },
                          [&](Scale scale) {
                            // Of the two nearest modes, only this one samples the places that the
                            // image's filter does.
                            if (blends(scale.interpolation))
                              scale.interpolation = Interpolation::kNearestExact;
                            add(scale);
                          },
                          [&](Flip flip) { add(flip); },
                          [&](Warp warp) {
                            use_mask_fill(warp.outside);
                            warp.interpolation = Interpolation::kNearest;
                            add(warp);
                          },
                          [](const auto& /*keeps_places*/) {}};
  for (const Operation& operation : image.operations_) std::visit(follow, operation);
}

void Plan::add(const Operation& operation) {
  std::visit(
      Overloaded{[&](const Crop& crop) { size_ = crop.rect.size; },
                 [&](const Scale& scale) { size_ = scale.size; },
                 [&](const Warp& warp) { size_ = warp.size; }, [](const auto& /*keeps_size*/) {}},
      operation);
  operations_.push_back(operation);
}

void Plan::normalize_erasures(const ValueScale& values) {
  for (Erase& erase : result_erasures_) {
    for (size_t c = 0; c < 3; ++c) {
      erase.level[c] = values.value_of(erase.level[c], c);
      erase.spread[c] /= values.unit(c);
    }
  }
}

int Plan::allowed_shrink(int max) const {
  Size size = input_;
  for (const Operation& operation : operations_) {
    if (const auto* scale = std::get_if<Scale>(&operation); scale && blends(scale->interpolation)) {
      const int ratio = std::min(size.height / scale->size.height, size.width / scale->size.width);
      return static_cast<int>(std::bit_floor<unsigned>(std::clamp(ratio, 1, max)));
    }
    if (const auto* crop = std::get_if<Crop>(&operation); crop && crop->rect.within(size)) {
      size = crop->rect.size;
    } else if (!std::holds_alternative<Flip>(operation)) {
      break;
    }
  }
  return 1;
}

}  // namespace headrace::image
