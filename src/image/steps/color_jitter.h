#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "image/check_arguments.h"
#include "image/geometry.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<ColorJitter> {
 public:
  static constexpr StepTraits kTraits{.random = true, .recolors = true};

  StepOp(const ColorJitter& step, StepContext& /*context*/) {
    add("brightness", Adjust::Kind::kBrightness, step.brightness);
    add("contrast", Adjust::Kind::kContrast, step.contrast);
    add("saturation", Adjust::Kind::kSaturation, step.saturation);
    add("hue", Adjust::Kind::kHue, step.hue);
  }

  void add_to(Plan& plan, Random& random) const {
    std::array<size_t, 4> order = {0, 1, 2, 3};
    for (size_t i = 0; i < changes_.size(); ++i) {
      std::swap(order[i], order[i + random.below(changes_.size() - i)]);
      const auto& [kind, range] = changes_[order[i]];
      plan.add(Adjust{kind, draw(range, random)});
    }
  }

 private:
  void add(std::string_view name, Adjust::Kind kind, const std::optional<Range>& range) {
    if (!range) return;
    const bool hue = kind == Adjust::Kind::kHue;
    check_range(fmt::format("ColorJitter: {}", name), *range, hue ? -0.5 : 0, hue ? 0.5 : HUGE_VAL);
    const double neutral = hue ? 0 : 1;
    if (*range != Range{neutral, neutral}) changes_.emplace_back(kind, *range);
  }

  std::vector<std::pair<Adjust::Kind, Range>> changes_;
};

}  // namespace headrace::image
