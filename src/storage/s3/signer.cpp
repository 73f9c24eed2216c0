#include "storage/s3/signer.h"

#include <arrow/util/base64.h>
#include <fmt/compile.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <chrono>

#include "core/fail.h"
#include "storage/remote/call_guard.h"

namespace headrace::storage {
namespace {

using Sha256 = std::array<unsigned char, 32>;

constexpr int64_t kDaySeconds = 86'400;

const EVP_MD* sha256_method() {
  static const EVP_MD* const method = EVP_MD_fetch(nullptr, "SHA256", nullptr);
  return method;
}

template <typename Bytes>
Sha256 sha256_of(const Bytes& bytes) {
  Sha256 digest{};
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, sha256_method(), nullptr);
  return digest;
}

template <typename Key>
Sha256 hmac_of(const Key& key, std::string_view text) {
  Sha256 digest{};
  HMAC(sha256_method(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr);
  return digest;
}

/// Gives the same as `hmac_of`. OpenSSL's `HMAC` looks up its algorithms and allocates in each
/// call, which took a twentieth of a request's CPU time.
Sha256 signature_of(const Sha256& key, std::string_view text) {
  const auto hash_after_key = [&](unsigned char pad, const auto& message) {
    constexpr size_t kBlockBytes = 64;
    fmt::memory_buffer input;
    for (size_t i = 0; i < kBlockBytes; ++i)
      input.push_back(static_cast<char>(i < key.size() ? key[i] ^ pad : pad));
    input.append(std::string_view(reinterpret_cast<const char*>(message.data()), message.size()));
    return sha256_of(input);
  };
  return hash_after_key(0x5c, hash_after_key(0x36, text));
}

void append_hex(fmt::memory_buffer& text, const Sha256& digest) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const unsigned char byte : digest)
    text.append(std::array{kDigits[byte >> 4], kDigits[byte & 15]});
}

/// A buffer keeps a short text on the stack.
template <typename... Parts>
void append_all(fmt::memory_buffer& text, const Parts&... parts) {
  (text.append(std::string_view(parts)), ...);
}

std::string_view view_of(const fmt::memory_buffer& text) {
  return {text.data(), text.size()};
}

std::string md5_in_base64(std::span<const std::byte> bytes) {
  std::array<unsigned char, 16> digest{};
  size_t size = 0;
  // The query lets a system in FIPS mode use MD5, which protects no secret here.
  if (EVP_Q_digest(nullptr, "MD5", "-fips", bytes.data(), bytes.size(), digest.data(), &size) != 1)
    fail<IoError>("cannot upload to S3, since this system's OpenSSL lacks MD5");
  return arrow::util::base64_encode({reinterpret_cast<const char*>(digest.data()), size});
}

/// Returns a text such as "20260131T235959Z".
std::string timestamp_of(int64_t unix_time) {
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(unix_time / kDaySeconds)));
  const int64_t seconds = unix_time % kDaySeconds;
  return fmt::format(FMT_COMPILE("{}{:02}{:02}T{:02}{:02}{:02}Z"), static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace

S3Signer::S3Signer(std::shared_ptr<const AwsKeys> keys, const std::string& region,
                   std::string_view service, int64_t unix_time)
    : keys_(std::move(keys)), day_(unix_time / kDaySeconds), takes_md5_(service == "s3") {
  const std::string date = timestamp_of(unix_time).substr(0, 8);
  scope_ = fmt::format("{}/{}/{}/aws4_request", date, region, service);
  const CallGuard guard;
  key_ = hmac_of("AWS4" + keys_->secret_key, date);
  key_ = hmac_of(hmac_of(hmac_of(key_, region), service), "aws4_request");
}

bool S3Signer::serves(const std::shared_ptr<const AwsKeys>& keys, int64_t unix_time) const {
  return keys == keys_ && unix_time / kDaySeconds == day_;
}

void S3Signer::sign(HttpRequest& request, int64_t unix_time) const {
  if (keys_->access_key.empty()) return;
  constexpr std::string_view kPayload = "UNSIGNED-PAYLOAD";
  const std::string_view target = request.url.target;
  const size_t mark = std::min(target.find('?'), target.size());
  const std::string time = timestamp_of(unix_time);
  fmt::memory_buffer canonical;
  append_all(canonical, request.method, "\n", target.substr(0, mark), "\n",
             target.substr(std::min(mark + 1, target.size())), "\n");
  fmt::memory_buffer names;
  request.headers.reserve(request.headers.size() + 6);
  // The headers are signed in the order of their names. libcurl sends the host by itself.
  const auto add = [&](std::string_view name, std::string_view value) {
    append_all(canonical, name, ":", value, "\n");
    append_all(names, names.size() == 0 ? "" : ";", name);
    if (name != "host") request.headers.push_back(fmt::format(FMT_COMPILE("{}: {}"), name, value));
  };
  const CallGuard guard;
  if (request.method == "PUT" && takes_md5_) add("content-md5", md5_in_base64(request.body));
  if (request.method == "PUT" || request.method == "POST")
    add("content-type", "application/octet-stream");
  add("host", request.url.authority());
  add("x-amz-content-sha256", kPayload);
  add("x-amz-date", time);
  if (!keys_->session_token.empty()) add("x-amz-security-token", keys_->session_token);
  append_all(canonical, "\n", view_of(names), "\n", kPayload);
  fmt::memory_buffer summary;
  append_all(summary, "AWS4-HMAC-SHA256\n", time, "\n", scope_, "\n");
  append_hex(summary, sha256_of(canonical));
  fmt::memory_buffer header;
  append_all(header, "authorization: AWS4-HMAC-SHA256 Credential=", keys_->access_key, "/", scope_,
             ", SignedHeaders=", view_of(names), ", Signature=");
  append_hex(header, signature_of(key_, view_of(summary)));
  request.headers.emplace_back(view_of(header));
}

}  // namespace headrace::storage
