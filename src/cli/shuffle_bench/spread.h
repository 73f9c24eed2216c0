#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace headrace::cli {

/// The mean, population deviation and range of some values, in constant memory.
class Spread {
 public:
  void add(double value) {
    Spread one;
    one.count_ = 1;
    one.mean_ = one.min_ = one.max_ = value;
    add(one);
  }

  void add(const Spread& other) {
    if (other.count_ == 0) return;
    const double gap = other.mean_ - mean_;
    const double share =
        static_cast<double>(other.count_) / static_cast<double>(count_ + other.count_);
    squares_ += other.squares_ + (gap * gap * static_cast<double>(count_) * share);
    mean_ += gap * share;
    count_ += other.count_;
    min_ = std::min(min_, other.min_);
    max_ = std::max(max_, other.max_);
  }

  [[nodiscard]] int64_t count() const { return count_; }

  // These need a value to have been added.
  [[nodiscard]] double mean() const { return mean_; }
  [[nodiscard]] double deviation() const {
    return std::sqrt(squares_ / static_cast<double>(count_));
  }
  [[nodiscard]] double min() const { return min_; }
  [[nodiscard]] double max() const { return max_; }

 private:
  int64_t count_ = 0;
  double mean_ = 0;
  double squares_ = 0;  ///< The sum of squared distances from the mean.
  double min_ = std::numeric_limits<double>::infinity();
  double max_ = -std::numeric_limits<double>::infinity();
};

}  // namespace headrace::cli
