#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/random.h"
#include "headrace/image.h"
#include "image/plan.h"
#include "image/step_context.h"

namespace headrace::image {

/// Implements the step whose arguments are the struct `S`. Each alternative of `Step` specialises
/// it in a header of its own in `steps/`, where the build finds it. A specialisation has:
///
/// - `static constexpr StepTraits kTraits`.
/// - A constructor from `(const S&, StepContext&)`. It throws ArgumentError for arguments that suit
///   no image.
/// - If it may change the size, `std::optional<Size>
/// size_after(std::optional<Size>)`:
///   the size of the result, or nothing if that depends on a draw or on an input size that is not
///   given.
/// - `void add_to(Plan&)`, or `void add_to(Plan&, Random&)` if it is random. It adds the step
///   to the plan of one image.
///
/// The two functions throw DataError if the image does not suit the step. They are const or static,
/// since many threads call them at once. Steps follow torchvision's rules. The order and number of
/// their draws are part of the cursor's format: if they changed, a resumed run would see other
/// augmentations.
template <typename S>
class StepOp;

/// The `StepOp` of each of some steps, in order. It is immutable, and cheap to copy.
class StepList {
 public:
  StepList(std::span<const Step> steps, StepContext& context);

  /// Sets up steps that only some images get.
  static StepList optional(std::span<const Step> steps, StepContext& context);

  [[nodiscard]] bool random() const { return random_; }
  [[nodiscard]] std::optional<Size> size_after(std::optional<Size> size) const;
  void add_to(Plan& plan, Random& random) const;

 private:
  struct Interface;
  template <typename S>
  class Holder;

  std::vector<std::shared_ptr<const Interface>> ops_;
  bool random_ = false;
};

}  // namespace headrace::image
