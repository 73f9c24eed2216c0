#include "formats/io/file_digest.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/fail.h"
#include "core/thread/cancellation.h"

namespace headrace::formats {
namespace {

/// The fastest come first.
constexpr std::array<std::string_view, 17> kHashes = {
    "xxh3_64", "xxh3_128", "xxh128",   "xxh64",    "xxh32",   "sha1",
    "sha256",  "sha224",   "blake2b",  "sha512",   "sha384",  "blake2s",
    "md5",     "sha3_224", "sha3_256", "sha3_384", "sha3_512"};

template <typename Update>
void hash_stream(ByteStream& stream, const Update& update) {
  while (!stream.at_end()) {
    check_cancelled();
    const auto part = stream.view_at_most(ByteStream::kBufferBytes / 4);
    update(part.data(), part.size());
  }
}

std::string xx_digest(ByteStream& stream, const std::string& hash) {
  if (hash == "xxh32") {
    XXH32_state_t state{};
    XXH32_reset(&state, 0);
    hash_stream(stream, [&](const void* data, size_t size) { XXH32_update(&state, data, size); });
    return fmt::format("{:08x}", XXH32_digest(&state));
  }
  if (hash == "xxh64") {
    XXH64_state_t state{};
    XXH64_reset(&state, 0);
    hash_stream(stream, [&](const void* data, size_t size) { XXH64_update(&state, data, size); });
    return fmt::format("{:016x}", XXH64_digest(&state));
  }
  XXH3_state_t state{};
  XXH3_64bits_reset(&state);  // The two widths differ only in their last step.
  hash_stream(stream,
              [&](const void* data, size_t size) { XXH3_64bits_update(&state, data, size); });
  if (hash == "xxh3_64") return fmt::format("{:016x}", XXH3_64bits_digest(&state));
  const XXH128_hash_t wide = XXH3_128bits_digest(&state);
  return fmt::format("{:016x}{:016x}", wide.high64, wide.low64);
}

std::string openssl_digest(ByteStream& stream, std::string hash) {
  std::ranges::replace(hash, '_', '-');
  if (hash.starts_with("blake2")) hash += hash == "blake2b" ? "512" : "256";
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> state(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  const EVP_MD* const method = EVP_get_digestbyname(hash.c_str());
  if (!state || method == nullptr || EVP_DigestInit_ex(state.get(), method, nullptr) != 1) {
    fail<ArgumentError>("this machine's OpenSSL does not offer the hash '{}'", hash);
  }
  hash_stream(stream,
              [&](const void* data, size_t size) { EVP_DigestUpdate(state.get(), data, size); });
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  EVP_DigestFinal_ex(state.get(), bytes.data(), &size);
  return fmt::format("{:02x}", fmt::join(std::span(bytes).first(size), ""));
}

}  // namespace

bool can_digest(const std::string& hash) {
  return std::ranges::find(kHashes, hash) != kHashes.end();
}

std::optional<std::string> quickest_digest(const std::map<std::string, std::string>& digests) {
  for (const std::string_view hash : kHashes) {
    if (digests.contains(std::string(hash))) return std::string(hash);
  }
  return std::nullopt;
}

std::string digest(ByteStream& stream, const std::string& hash) {
  return hash.starts_with("xxh") ? xx_digest(stream, hash) : openssl_digest(stream, hash);
}

}  // namespace headrace::formats
