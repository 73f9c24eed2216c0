#include <algorithm>
#include <cmath>

#include "core/require.h"
#include "headrace/scheduler.h"

namespace headrace {
namespace {

class Asha : public Scheduler {
 public:
  explicit Asha(const AshaOptions& options) : options_(options) {}

  [[nodiscard]] bool stops(std::span<const Curve> curves, int64_t trial) const override {
    const int64_t reports = std::ssize(curves[trial]);
    if (options_.max_reports && reports >= *options_.max_reports) return true;
    if (!is_rung(reports)) return false;
    const double cost = curves[trial].back();
    int64_t arrived = 0;
    int64_t better = 0;
    for (const Curve& curve : curves) {
      if (std::ssize(curve) < reports) continue;
      ++arrived;
      better += curve[reports - 1] < cost ? 1 : 0;
    }
    return std::isinf(cost) || better >= std::max<int64_t>(arrived / options_.reduction_factor, 1);
  }

  [[nodiscard]] std::string describe() const override {
    return fmt::format("ASHA({}, {}, {})", options_.min_reports, options_.reduction_factor,
                       options_.max_reports ? fmt::to_string(*options_.max_reports) : "no limit");
  }

 private:
  [[nodiscard]] bool is_rung(int64_t reports) const {
    while (reports > options_.min_reports && reports % options_.reduction_factor == 0) {
      reports /= options_.reduction_factor;
    }
    return reports == options_.min_reports;
  }

  AshaOptions options_;
};

}  // namespace

std::shared_ptr<const Scheduler> asha(const AshaOptions& options) {
  require_at_least("min_reports", options.min_reports, 1);
  require_at_least("reduction_factor", options.reduction_factor, 2);
  if (options.max_reports)
    require_at_least("max_reports", *options.max_reports, options.min_reports);
  return std::make_shared<Asha>(options);
}

}  // namespace headrace
