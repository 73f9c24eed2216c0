#pragma once

#include <cstdint>

namespace headrace::inline core {

/// The first part of a key, which keeps the draws for one purpose apart from those for the others.
/// The numbers are part of the cursor's format, so a new purpose takes the next one.
enum RandomStream : uint64_t {
  kBlockStream = 1,
  kWindowStream = 2,
  kAugmentationStream = 3,
  kSplitStream = 4,
  kMapStream = 5,
  kMixStream = 6,
  kLengthStream = 7,
};

// Every function here is part of the cursor's format: orders and augmentations are made from them.

/// SplitMix64's finaliser: a bijection on 64 bits in which every input bit affects every output
/// bit.
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

inline constexpr uint64_t kGoldenGamma = 0x9e3779b97f4a7c15;

/// Hashes whole numbers into a key. Their order matters, and (1, 0) is unrelated to (0, 1).
template <typename... Parts>
constexpr uint64_t make_key(Parts... parts) {
  uint64_t key = 0;
  ((key = mix(mix(key + kGoldenGamma) ^ static_cast<uint64_t>(parts))), ...);
  return key;
}

/// A counter-based generator: draw n is a pure function of the key and n.
class Random {
 public:
  explicit constexpr Random(uint64_t key) : counter_(key) {}

  constexpr uint64_t bits() { return mix(counter_ += kGoldenGamma); }

  /// Draws uniformly from [0, bound), with a bias under bound / 2^64.
  constexpr uint64_t below(uint64_t bound) {
    return static_cast<uint64_t>((static_cast<__uint128_t>(bits()) * bound) >> 64);
  }

  /// Draws uniformly from [0, 1).
  constexpr double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

  /// Draws uniformly from [low, high).
  constexpr double uniform(double low, double high) { return low + ((high - low) * uniform()); }

 private:
  uint64_t counter_;
};

}  // namespace headrace::inline core
