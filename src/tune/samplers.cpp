#include <algorithm>
#include <numeric>

#include "core/fingerprint.h"
#include "core/random.h"
#include "headrace/sampler.h"
#include "tune/space.h"

namespace headrace {
namespace {

uint64_t key_of(const std::string& name) {
  return hash_bytes(std::as_bytes(std::span(name)));
}

class RandomSampler : public Sampler {
 public:
  [[nodiscard]] std::string describe() const override { return "random"; }
  [[nodiscard]] bool repeatable() const override { return true; }

  Point suggest(const Space& space, int64_t trial, uint64_t seed) override {
    Point point;
    for (const auto& [name, domain] : space) {
      point.push_back(
          tune::coordinate_at(domain, Random(make_key(seed, trial, key_of(name))).uniform()));
    }
    return point;
  }
};

int64_t next_prime(int64_t after) {
  for (int64_t number = after + 1;; ++number) {
    int64_t divisor = 2;
    while (number % divisor != 0) ++divisor;
    if (divisor == number) return number;
  }
}

/// Returns the radical inverse of `index` in `base`. Each digit goes through a permutation that
/// depends on the digits before it (Owen's scrambling), which keeps the strata and decorrelates the
/// dimensions.
double scrambled_inverse(int64_t index, int64_t base, uint64_t key) {
  std::vector<int64_t> digits(base);
  double value = 0;
  for (double place = 1.0 / static_cast<double>(base); place > 0x1p-52;) {
    Random random(key);
    std::iota(digits.begin(), digits.end(), 0);
    for (int64_t i = base - 1; i > 0; --i) std::swap(digits[i], digits[random.below(i + 1)]);
    value += static_cast<double>(digits[index % base]) * place;
    key = make_key(key, index % base);
    index /= base;
    place /= static_cast<double>(base);
  }
  return value;
}

class QuasiRandomSampler : public Sampler {
 public:
  [[nodiscard]] std::string describe() const override { return "quasi-random"; }
  [[nodiscard]] bool repeatable() const override { return true; }

  Point suggest(const Space& space, int64_t trial, uint64_t seed) override {
    // Each point of a grid gets consecutive elements of the sequence. A strided subsequence would
    // not be evenly spread.
    const int64_t index = trial / tune::grid_size(space);
    Point point;
    int64_t base = 1;
    for (const auto& [name, domain] : space) {
      double fraction = 0;
      if (domain.kind != Domain::Kind::kGrid) {
        base = next_prime(base);
        fraction = scrambled_inverse(index, base, make_key(seed, key_of(name)));
      }
      point.push_back(tune::coordinate_at(domain, fraction));
    }
    return point;
  }
};

}  // namespace

std::shared_ptr<Sampler> random_sampler() {
  return std::make_shared<RandomSampler>();
}

std::shared_ptr<Sampler> quasi_random_sampler() {
  return std::make_shared<QuasiRandomSampler>();
}

}  // namespace headrace
