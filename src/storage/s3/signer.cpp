#include "storage/s3/signer.h"

#include <arrow/util/base64.h>
#include <fmt/format.h>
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

Sha256 sha256_of(std::string_view text) {
  Sha256 digest{};
  EVP_Digest(text.data(), text.size(), digest.data(), nullptr, sha256_method(), nullptr);
  return digest;
}

template <typename Key>
Sha256 hmac_of(const Key& key, std::string_view text) {
  Sha256 digest{};
  HMAC(sha256_method(), key.data(), static_cast<int>(key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(), nullptr);
  return digest;
}

std::string hex_of(const Sha256& digest) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text(2 * digest.size(), '0');
  for (size_t i = 0; i < digest.size(); ++i) {
    text[2 * i] = kDigits[digest[i] >> 4];
    text[(2 * i) + 1] = kDigits[digest[i] & 15];
  }
  return text;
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
  return fmt::format("{}{:02}{:02}T{:02}{:02}{:02}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace

S3Signer::S3Signer(std::shared_ptr<const AwsKeys> keys, const std::string& region,
                   std::string_view service, int64_t unix_time)
    : keys_(std::move(keys)), day_(unix_time / kDaySeconds) {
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
  std::string canonical;
  canonical.reserve(256 + target.size() + keys_->session_token.size());
  canonical.append(request.method).append("\n").append(target.substr(0, mark)).append("\n");
  canonical.append(target.substr(std::min(mark + 1, target.size()))).append("\n");
  std::string names;
  request.headers.reserve(request.headers.size() + 6);
  // The headers are signed in the order of their names.
  const auto add = [&](std::string_view name, std::string_view value) {
    canonical.append(name).append(":").append(value).append("\n");
    names.append(names.empty() ? "" : ";").append(name);
    request.headers.push_back(fmt::format("{}: {}", name, value));
  };
  const CallGuard guard;
  if (request.method == "PUT") add("content-md5", md5_in_base64(request.body));
  add("host", request.url.authority());
  add("x-amz-content-sha256", kPayload);
  add("x-amz-date", time);
  if (!keys_->session_token.empty()) add("x-amz-security-token", keys_->session_token);
  canonical.append("\n").append(names).append("\n").append(kPayload);
  const std::string summary =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope_, hex_of(sha256_of(canonical)));
  request.headers.push_back(fmt::format(
      "authorization: AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
      keys_->access_key, scope_, names, hex_of(hmac_of(key_, summary))));
}

}  // namespace headrace::storage
