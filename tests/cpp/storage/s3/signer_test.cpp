#include "storage/s3/signer.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "storage/s3/address.h"

namespace headrace::storage {
namespace {

using testing::EndsWith;

constexpr int64_t kEndOfLeapDay = 1'709'251'199;

std::string authorization(HttpRequest request, const std::string& token) {
  const auto keys = std::make_shared<const AwsKeys>(AwsKeys{"KEY", "secret", token});
  S3Signer(keys, "eu-west-3", "s3", kEndOfLeapDay).sign(request, kEndOfLeapDay);
  return request.headers.back();
}

// The expected signatures and addresses are those of botocore.

TEST(S3Signer, SignsAKeyWithEscapesAndADoubledSlash) {
  const Url url{"https://bucket.s3.eu-west-3.amazonaws.com", "/a%20b//c%2B%C3%A9.jpg"};
  EXPECT_THAT(authorization({.url = url}, ""),
              EndsWith("=4ec06371380fb77e9bd6afeec40554867df98ae6d3c86213e2d938a4b12f0659"));
}

TEST(S3Signer, SignsAPartWithItsDigestAndASessionToken) {
  const Url url{"http://localhost:9000", "/bucket/key?partNumber=2&uploadId=a%2Fb"};
  const auto body = std::as_bytes(std::span(std::string_view("abc")));
  EXPECT_THAT(authorization({.method = "PUT", .url = url, .body = body}, "session"),
              EndsWith("=17566a5dae406881ff7e16d6d5696f91e085898801da6081a99ea2591b12e909"));
}

TEST(S3Signer, ServesUntilMidnight) {
  const auto keys = std::make_shared<const AwsKeys>(AwsKeys{"KEY", "secret"});
  const S3Signer signer(keys, "eu-west-3", "s3", kEndOfLeapDay - 3600);
  EXPECT_TRUE(signer.serves(keys, kEndOfLeapDay));
  EXPECT_FALSE(signer.serves(keys, kEndOfLeapDay + 1));
}

TEST(BucketAddress, FollowsTheRulesOfAws) {
  const auto address = [](std::string_view bucket, const std::string& region,
                          const StorageOptions& settings = {}) {
    const Url url = BucketAddress(bucket, region, settings).url;
    return url.origin + url.target;
  };
  EXPECT_EQ(address("abc", ""), "https://abc.s3.us-east-1.amazonaws.com");
  EXPECT_EQ(address("a.b", "eu-west-3"), "https://s3.eu-west-3.amazonaws.com/a.b");
  EXPECT_EQ(address("A_b", "eu-west-3"), "https://s3.eu-west-3.amazonaws.com/A_b");
  EXPECT_EQ(address("abc", "cn-north-1"), "https://abc.s3.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(address("abc--usw2-az1--x-s3", "us-west-2"),
            "https://abc--usw2-az1--x-s3.s3express-usw2-az1.us-west-2.amazonaws.com");
  EXPECT_EQ(address("abc", "", {.endpoint = "http://store:9000/s3"}), "http://store:9000/s3/abc");
  EXPECT_EQ(address("abc", "", {.endpoint = "https://store", .virtual_addressing = true}),
            "https://abc.store");
}

}  // namespace
}  // namespace headrace::storage
