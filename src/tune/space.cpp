#include "tune/space.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "core/fail.h"
#include "headrace/printable.h"
#include "train/metrics/metric_text.h"

namespace headrace::tune {
namespace {

using Kind = Domain::Kind;

constexpr std::array<std::string_view, 5> kKinds = {"uniform", "loguniform", "randint", "choice",
                                                    "grid"};

std::string_view name_of(Kind kind) {
  return kKinds.at(static_cast<size_t>(kind));
}

bool is_whole(const Domain& domain) {
  return domain.kind != Kind::kUniform && domain.kind != Kind::kLogUniform;
}

Domain range(Kind kind, double low, double high) {
  if (!(low < high) || !std::isfinite(high - low)) {
    fail<ArgumentError>("{}({}, {}) needs finite bounds, the lower first", name_of(kind), low,
                        high);
  }
  return {kind, low, high};
}

Domain options_of(Kind kind, std::vector<Metric> options) {
  if (options.empty()) fail<ArgumentError>("{} needs at least one option", name_of(kind));
  return {kind, 0, static_cast<double>(options.size()), std::move(options)};
}

}  // namespace

void check_space(const Space& space) {
  std::set<std::string> names;
  double points = 1;
  for (const auto& [name, domain] : space) {
    if (!names.insert(name).second) fail<ArgumentError>("the space names '{}' twice", name);
    if (domain.kind == Kind::kGrid) points *= domain.high;
  }
  if (points > kMaxTrials) {
    fail<ArgumentError>("the grid has {:g} points, and a search at most {} trials; use choice",
                        points, kMaxTrials);
  }
}

double coordinate_at(const Domain& domain, double fraction) {
  const double value =
      domain.kind == Kind::kLogUniform
          ? std::exp(std::lerp(std::log(domain.low), std::log(domain.high), fraction))
          : std::lerp(domain.low, domain.high, fraction);
  const double within = std::clamp(value, domain.low, std::nextafter(domain.high, domain.low));
  return is_whole(domain) ? std::floor(within) : within;
}

bool contains(const Space& space, const Point& point) {
  return std::ranges::equal(space, point, [](const Dimension& dimension, double value) {
    const Domain& domain = dimension.domain;
    const bool fits =
        is_whole(domain) ? value == std::floor(value) && value < domain.high : value <= domain.high;
    return fits && value >= domain.low;
  });
}

int64_t grid_size(const Space& space) {
  int64_t size = 1;
  for (const auto& [name, domain] : space) {
    if (domain.kind == Kind::kGrid) size *= std::ssize(domain.options);
  }
  return size;
}

void place_on_grid(const Space& space, int64_t trial, Point& point) {
  for (size_t i = std::min(space.size(), point.size()); i-- > 0;) {
    if (space[i].domain.kind != Kind::kGrid) continue;
    const int64_t options = std::ssize(space[i].domain.options);
    point[i] = static_cast<double>(trial % options);
    trial /= options;
  }
}

std::string to_text(const Metric& value) {
  return printable(train::to_string(value));
}

std::string describe(const Space& space) {
  std::string text;
  for (const auto& [name, domain] : space) {
    std::string arguments;
    for (const Metric& option : domain.options) {
      arguments += (arguments.empty() ? "" : ", ") + train::in_full(option);
    }
    if (domain.options.empty()) arguments = fmt::format("{}, {}", domain.low, domain.high);
    text +=
        fmt::format("{}{}={}({})", text.empty() ? "" : ", ", name, name_of(domain.kind), arguments);
  }
  return printable(text);
}

}  // namespace headrace::tune

namespace headrace {

Domain uniform(double low, double high) {
  return tune::range(tune::Kind::kUniform, low, high);
}

Domain loguniform(double low, double high) {
  if (low <= 0) fail<ArgumentError>("loguniform({}, {}) needs bounds above 0", low, high);
  return tune::range(tune::Kind::kLogUniform, low, high);
}

Domain randint(int64_t low, int64_t high) {
  constexpr int64_t kMax = int64_t{1} << 52;
  if (low < -kMax || high > kMax) fail<ArgumentError>("randint's bounds must be within 2^52");
  return tune::range(tune::Kind::kRandInt, static_cast<double>(low), static_cast<double>(high));
}

Domain choice(std::vector<Metric> options) {
  return tune::options_of(tune::Kind::kChoice, std::move(options));
}

Domain grid(std::vector<Metric> options) {
  return tune::options_of(tune::Kind::kGrid, std::move(options));
}

Metrics config_at(const Space& space, const Point& point) {
  Metrics config;
  for (size_t i = 0; i < space.size(); ++i) {
    const auto& [name, domain] = space[i];
    config[name] = point.at(i);
    if (tune::is_whole(domain)) config[name] = static_cast<int64_t>(point[i]);
    if (!domain.options.empty()) config[name] = domain.options.at(static_cast<size_t>(point[i]));
  }
  return config;
}

}  // namespace headrace
