#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "core/fail.h"
#include "image/step_op.h"

namespace headrace::image {

template <>
class StepOp<RandomChoice> {
 public:
  static constexpr StepTraits kTraits{.random = true};

  StepOp(const RandomChoice& step, StepContext& context) {
    if (!step.p.empty() && step.p.size() != step.choices.size()) {
      fail<ArgumentError>("RandomChoice: p has {} weights for {} choices", step.p.size(),
                          step.choices.size());
    }
    const bool erased_before = context.erases_result;
    bool erased_in_any = erased_before;
    double total = 0;
    for (size_t i = 0; i < step.choices.size(); ++i) {
      const double weight = step.p.empty() ? 1 : step.p[i];
      total += weight;
      if (weight < 0 || !std::isfinite(total))
        fail<ArgumentError>("RandomChoice: p must be finite and not negative, got {}", weight);
      context.erases_result = erased_before;
      StepList steps = StepList::optional(step.choices[i], context);
      erased_in_any |= context.erases_result;
      if (weight > 0) choices_.push_back({std::move(steps), total});
    }
    context.erases_result = erased_in_any;
    if (choices_.empty()) fail<ArgumentError>("RandomChoice needs a choice whose p is above 0");
  }

  [[nodiscard]] std::optional<Size> size_after(std::optional<Size> input) const {
    std::optional<Size> size = choices_.front().steps.size_after(input);
    for (const Choice& choice : std::span(choices_).subspan(1)) {
      if (choice.steps.size_after(input) != size) size.reset();
    }
    return size;
  }

  void add_to(Plan& plan, Random& random) const {
    const double drawn = random.uniform() * choices_.back().weight_so_far;
    std::ranges::lower_bound(choices_, drawn, {}, &Choice::weight_so_far)
        ->steps.add_to(plan, random);
  }

 private:
  struct Choice {
    StepList steps;
    double weight_so_far;
  };

  std::vector<Choice> choices_;
};

}  // namespace headrace::image
