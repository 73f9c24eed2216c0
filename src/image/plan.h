#pragma once

#include <span>
#include <vector>

#include "headrace/schema.h"
#include "image/operation.h"
#include "image/value_scale.h"

namespace headrace::image {

/// The bits of `fill` in a mask of `dtype`. Throws ArgumentError if the dtype cannot hold it.
uint64_t mask_fill_bits(int64_t fill, DType dtype);

/// The operations that the steps drew for one image. Its masks and boxes follow the same plan.
class Plan {
 public:
  /// Empties the plan, and keeps its memory.
  void start(Size input);

  /// Makes this the plan of a mask of `dtype`: the geometry of `image`, with nearest sampling.
  void follow_as_mask(const Plan& image, DType dtype);

  void add(const Operation& operation);

  /// Adds an erasure with values that no pixel has. It is made last, in the normalised result.
  void erase_result(const Erase& erase) { result_erasures_.push_back(erase); }

  /// Turns the levels of those erasures into values, once all steps are added.
  void normalize_erasures(const ValueScale& values);

  [[nodiscard]] Size input_size() const { return input_; }
  [[nodiscard]] Size size() const { return size_; }
  [[nodiscard]] std::span<const Operation> operations() const { return operations_; }
  [[nodiscard]] std::span<const Erase> result_erasures() const { return result_erasures_; }

  /// Whether the fills of a mask's plan are all from 0 to `max`.
  [[nodiscard]] bool fills_within(uint64_t max) const { return largest_fill_ <= max; }

  /// The largest power of two up to `max` by which the input can be reduced, and still be no
  /// smaller than what the plan first resizes it to.
  [[nodiscard]] int allowed_shrink(int max) const;

 private:
  Size input_;
  Size size_;
  std::vector<Operation> operations_;
  std::vector<Erase> result_erasures_;
  uint64_t largest_fill_ = 0;
};

}  // namespace headrace::image
