#pragma once

#include <cstdint>

namespace headrace::train {

/// Tells from the first two steps of a pass whether the function fetches batches before the step
/// that uses them, as a prefetcher does. The run's cursor is then ahead of the training.
class Lookahead {
 public:
  void note_gradient() { ++trained_batches_; }

  /// Takes the batches that the pass has given so far. Returns true at most once.
  bool note_step(int64_t batches) {
    if (++steps_ == 1) {
      first_batches_ = batches;
      first_trained_ = trained_batches_;
    }
    return steps_ == 2 && first_trained_ > 0 && first_batches_ > first_trained_ &&
           batches - first_batches_ == first_trained_;
  }

 private:
  int64_t steps_ = 0;
  int64_t trained_batches_ = 0;
  int64_t first_batches_ = 0;
  int64_t first_trained_ = 0;
};

}  // namespace headrace::train
