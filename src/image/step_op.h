#pragma once

#include <memory>
#include <optional>

#include "core/random.h"
#include "headrace/image.h"
#include "image/plan.h"
#include "image/value_scale.h"

namespace headrace::image {

/// Implements the step whose arguments are the struct `S`. Each alternative of `Step` specialises
/// it in a header of its own in `steps/`, where the build finds it. A specialisation has:
///
/// - `static constexpr bool kRandom`: whether the step makes random draws. `cache()` must not store
///   the results of a step that does.
/// - A constructor from `(const S&, ValueScale&)`. It throws ArgumentError for arguments that suit
///   no image. The `ValueScale` holds the `Normalize` steps that come before this one.
/// - `std::optional<Size> fixed_size()`: the size of the result, if it is the same for every
///   input. A size must never depend on a draw.
/// - `void add_to(Plan&)`, or `void add_to(Plan&, Random&)` if `kRandom`. It adds the step
///   to the plan of one image, and throws DataError if that image does not suit the step.
///
/// The two functions are const or static, since many threads call them at once. Steps follow
/// torchvision's rules. The order and number of their draws are part of the cursor's format: if
/// they changed, a resumed run would see other augmentations.
template <typename S>
class StepOp;

/// The `StepOp` of any `Step`. It is immutable, and cheap to copy.
class AnyStepOp {
 public:
  AnyStepOp(const Step& step, ValueScale& values);

  [[nodiscard]] bool random() const;
  [[nodiscard]] std::optional<Size> fixed_size() const;
  void add_to(Plan& plan, Random& random) const;

 private:
  struct Interface;
  template <typename S>
  class Holder;

  std::shared_ptr<const Interface> op_;
};

}  // namespace headrace::image
