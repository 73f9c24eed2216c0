#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace headrace::inline core {

/// Returns the XXH3 hash, which is the same on every machine and in every version.
uint64_t hash_bytes(std::span<const std::byte> bytes);

/// A 128-bit hash of a sequence of texts and numbers.
class Fingerprint {
 public:
  Fingerprint& add(std::string_view text);
  Fingerprint& add(int64_t number);

  /// Returns the hash as 32 hexadecimal digits.
  [[nodiscard]] std::string hex() const;

 private:
  std::string pending_;
};

/// Returns 32 random hexadecimal digits, to name something that has no hash of its own.
std::string random_fingerprint();

}  // namespace headrace::inline core
