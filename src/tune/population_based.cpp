#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "core/require.h"
#include "headrace/scheduler.h"
#include "tune/space.h"

namespace headrace {
namespace {

using Kind = Domain::Kind;

/// Moves a number by a fifth, an integer by at least one, and an option to its neighbour.
double perturbed(const Domain& domain, double value, bool up) {
  const double scaled = value * (up ? 1.2 : 0.8);
  if (domain.kind == Kind::kUniform || domain.kind == Kind::kLogUniform) {
    return std::clamp(scaled, domain.low, std::nextafter(domain.high, domain.low));
  }
  const bool far = domain.kind == Kind::kRandInt && std::round(scaled) != value;
  return std::clamp(far ? std::round(scaled) : value + (up ? 1 : -1), domain.low, domain.high - 1);
}

class PopulationBased : public Scheduler {
 public:
  explicit PopulationBased(PopulationOptions options) : options_(std::move(options)) {}

  [[nodiscard]] std::optional<int64_t> round_reports() const override { return options_.interval; }

  [[nodiscard]] std::vector<Offspring> breed(const Space& space, const std::vector<Member>& members,
                                             uint64_t key) const override {
    std::vector<Member> population = members;
    std::ranges::stable_sort(population, {}, &Member::cost);
    const int64_t size = std::ssize(population);
    const auto share = static_cast<int64_t>((options_.fraction * static_cast<double>(size)) + 1e-9);
    const int64_t losers = std::min(std::max<int64_t>(share, 1), size / 2);
    const int64_t sound =
        std::ranges::count_if(population, [](const Member& it) { return std::isfinite(it.cost); });
    const int64_t donors = std::min(losers, sound);
    std::vector<Offspring> offspring;
    // Every trial that has diverged is replaced, even beyond `fraction`, since it cannot recover.
    for (int64_t place = std::min(size - losers, sound); place < size && donors > 0; ++place) {
      Random random(make_key(key, population[place].trial));
      const Member& donor = population[random.below(donors)];
      offspring.push_back(
          {population[place].trial, donor.trial, explore(space, donor.point, random)});
    }
    return offspring;
  }

  void check(const Space& space) const override {
    for (const std::string& name : options_.vary.value_or(std::vector<std::string>{})) {
      if (std::ranges::count(space, name, &Dimension::name) > 0) continue;
      fail<ArgumentError>("vary names '{}', but the space has {}", name, tune::describe(space));
    }
  }

  [[nodiscard]] std::string describe() const override {
    return fmt::format(
        "PBT({}, {}, {}, {})", options_.interval, options_.fraction, options_.resample_probability,
        options_.vary ? fmt::format("[{}]", fmt::join(*options_.vary, ", ")) : "all floats");
  }

 private:
  [[nodiscard]] bool varies(const Dimension& dimension) const {
    if (options_.vary) return std::ranges::count(*options_.vary, dimension.name) > 0;
    return dimension.domain.kind == Kind::kUniform || dimension.domain.kind == Kind::kLogUniform;
  }

  Point explore(const Space& space, Point point, Random& random) const {
    for (size_t i = 0; i < space.size(); ++i) {
      if (!varies(space[i])) continue;
      const bool anew = random.uniform() < options_.resample_probability;
      const double draw = random.uniform();
      point[i] = anew ? tune::coordinate_at(space[i].domain, draw)
                      : perturbed(space[i].domain, point[i], draw < 0.5);
    }
    return point;
  }

  PopulationOptions options_;
};

}  // namespace

std::shared_ptr<const Scheduler> population_based(const PopulationOptions& options) {
  require_at_least("interval", options.interval, 1);
  if (!(options.fraction > 0 && options.fraction <= 0.5)) {
    fail<ArgumentError>("fraction must be above 0 and at most 0.5, not {}", options.fraction);
  }
  if (!(options.resample_probability >= 0 && options.resample_probability <= 1)) {
    fail<ArgumentError>("resample_probability must be from 0 to 1, not {}",
                        options.resample_probability);
  }
  return std::make_shared<PopulationBased>(options);
}

}  // namespace headrace
