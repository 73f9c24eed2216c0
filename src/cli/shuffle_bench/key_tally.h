#pragma once

#include <cstdint>

namespace headrace::cli {

/// A count and a checksum of keys, whatever their order.
struct KeyTally {
  int64_t rows = 0;
  uint64_t checksum = 0;

  bool operator==(const KeyTally&) const = default;

  void add(int64_t key) {
    // Keys are hashed before they are added, so that one that is too high cannot cancel one that is
    // too low.
    uint64_t bits = static_cast<uint64_t>(key) + 1;
    for (int round = 0; round < 2; ++round) {
      bits *= 0x9e3779b97f4a7c15;
      bits ^= bits >> 32;
    }
    checksum += bits;
    ++rows;
  }

  void add(const KeyTally& other) {
    rows += other.rows;
    checksum += other.checksum;
  }
};

}  // namespace headrace::cli
