#include <array>
#include <cstring>

#include "core/fingerprint.h"
#include "core/random.h"
#include "core/vector_clones.h"
#include "headrace/trainable.h"

namespace headrace {
namespace {

constexpr size_t kLanes = 16;
using Sums = std::array<uint64_t, 2 * kLanes>;

/// A Fletcher checksum in each lane, which runs at the speed of memory on any vector unit. XXH3 is
/// compiled for the oldest CPUs here, and takes twice as long. The shifts feed high bits back, so
/// that changes which add up to nothing, such as flipped signs, do not cancel.
HEADRACE_VECTOR_CLONES Sums lane_sums(const std::byte* data, size_t blocks) {
  Sums sums{};
  for (size_t block = 0; block < blocks; ++block) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      uint64_t word = 0;
      std::memcpy(&word, data + (((block * kLanes) + lane) * sizeof word), sizeof word);
      const uint64_t sum = sums[lane] + word + kGoldenGamma;
      sums[lane] = sum ^ (sum >> 29);
      sums[kLanes + lane] += sums[lane];
    }
  }
  return sums;
}

}  // namespace

uint64_t memory_digest(std::span<const std::byte> bytes) {
  constexpr size_t kBlockBytes = kLanes * sizeof(uint64_t);
  const size_t blocks = bytes.size() / kBlockBytes;
  const Sums sums = lane_sums(bytes.data(), blocks);
  return make_key(hash_bytes(std::as_bytes(std::span(sums))),
                  hash_bytes(bytes.subspan(blocks * kBlockBytes)));
}

uint64_t stable_hash(std::span<const std::byte> bytes) {
  return hash_bytes(bytes);
}

}  // namespace headrace
