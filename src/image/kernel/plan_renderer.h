#pragma once

#include <array>
#include <span>

#include "image/kernel/format.h"
#include "image/kernel/renderer.h"
#include "image/passes.h"
#include "image/plan.h"

namespace headrace::image {

/// Runs a `Plan`: its crops, resizes and flips as passes, and the operations between them on
/// planes. It keeps its memory from one image to the next. Only one thread may use it.
class PlanRenderer {
 public:
  /// Returns the part of the reduced input that the plan reads. `plan` must live until `render`
  /// returns.
  Rect prepare(const Plan& plan, Reduction reduction = {});

  /// `input` is the part that `prepare` returned.
  void render(View input, const Output& out);

 private:
  /// Runs the operations up to the next that passes can do.
  Planes change(Planes planes);

  /// Returns planes like `like`, in the memory that was not returned last.
  Planes spare(const View& like, Size size);

  const Plan* plan_ = nullptr;
  std::span<const Operation> rest_;  ///< What is not in `passes_` or done yet.
  Passes passes_;
  Renderer renderer_;
  std::array<Scratch, 2> planes_;
  size_t last_used_ = 0;
  Scratch within_operation_;
};

}  // namespace headrace::image
