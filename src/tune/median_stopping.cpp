#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/require.h"
#include "headrace/scheduler.h"

namespace headrace {
namespace {

class MedianStopping : public Scheduler {
 public:
  explicit MedianStopping(const MedianStoppingOptions& options) : options_(options) {}

  [[nodiscard]] bool stops(std::span<const Curve> curves, int64_t trial) const override {
    const Curve& own = curves[trial];
    const int64_t reports = std::ssize(own);
    if (reports < options_.min_reports) return false;
    std::vector<double> means;
    for (const Curve& other : curves) {
      if (&other == &own || std::ssize(other) < reports) continue;
      const double sum = std::accumulate(other.begin(), other.begin() + reports, 0.0);
      if (std::isfinite(sum)) means.push_back(sum / static_cast<double>(reports));
    }
    if (std::ssize(means) < options_.min_trials) return false;
    std::ranges::sort(means);
    const double median = std::midpoint(means[(means.size() - 1) / 2], means[means.size() / 2]);
    return std::ranges::min(own) > median;
  }

  [[nodiscard]] std::string describe() const override {
    return fmt::format("MedianStopping({}, {})", options_.min_reports, options_.min_trials);
  }

 private:
  MedianStoppingOptions options_;
};

}  // namespace

std::shared_ptr<const Scheduler> median_stopping(const MedianStoppingOptions& options) {
  require_at_least("min_reports", options.min_reports, 1);
  require_at_least("min_trials", options.min_trials, 1);
  return std::make_shared<MedianStopping>(options);
}

}  // namespace headrace
