#include "core/fingerprint.h"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

#include <random>

namespace headrace::inline core {

static_assert(std::endian::native == std::endian::little, "stored formats are little-endian");

uint64_t hash_bytes(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

Fingerprint& Fingerprint::add(std::string_view text) {
  add(std::ssize(text));
  pending_ += text;
  // Replacing the text so far by its hash bounds the memory for millions of files. Changing the
  // threshold would change stored fingerprints.
  constexpr size_t kFoldBytes = 65536;
  if (pending_.size() > kFoldBytes) pending_ = hex();
  return *this;
}

Fingerprint& Fingerprint::add(int64_t number) {
  pending_.append(reinterpret_cast<const char*>(&number), sizeof number);
  return *this;
}

std::string Fingerprint::hex() const {
  const XXH128_hash_t hash = XXH3_128bits(pending_.data(), pending_.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string random_fingerprint() {
  std::random_device device;
  return Fingerprint().add(device()).add(device()).add(device()).add(device()).hex();
}

}  // namespace headrace::inline core
