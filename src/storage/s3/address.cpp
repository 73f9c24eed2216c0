#include "storage/s3/address.h"

#include <fmt/format.h>

#include <array>

#include "storage/s3/profile.h"

namespace headrace::storage {
namespace {

std::string_view aws_domain(std::string_view region) {
  constexpr auto kPartitions = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"cn-", "amazonaws.com.cn"},
      {"eusc-", "amazonaws.eu"},
      {"us-iso-", "c2s.ic.gov"},
      {"us-isob-", "sc2s.sgov.gov"},
  });
  for (const auto& [start, domain] : kPartitions) {
    if (region.starts_with(start)) return domain;
  }
  return "amazonaws.com";
}

/// A directory bucket is named "name--zone--x-s3". The zone of any other bucket is empty.
std::string_view zone_of(std::string_view bucket) {
  constexpr std::string_view kEnding = "--x-s3";
  if (!bucket.ends_with(kEnding)) return {};
  bucket.remove_suffix(kEnding.size());
  const size_t dashes = bucket.rfind("--");
  return dashes == std::string_view::npos ? "" : bucket.substr(dashes + 2);
}

std::string aws_host(std::string_view zone, const std::string& region) {
  const AwsProfile profile = AwsProfile::load();
  return fmt::format("s3{}{}{}{}{}.{}.{}", zone.empty() ? "" : "express",
                     profile.fips ? "-fips" : "", zone.empty() ? "" : "-", zone,
                     profile.dual_stack ? ".dualstack" : "", region, aws_domain(region));
}

/// A certificate covers one more label in front of its host, so a name with a dot cannot go there.
bool fits_host_name(std::string_view bucket, const Url& server) {
  const std::string_view host = server.authority();
  const bool numeric =
      host.starts_with('[') || host.find_first_not_of("0123456789.:") == std::string_view::npos;
  return !numeric &&
         bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
}

}  // namespace

BucketAddress::BucketAddress(std::string_view bucket, const std::string& bucket_region,
                             const StorageOptions& settings)
    : region(bucket_region.empty() || bucket_region == "aws-global" ? "us-east-1" : bucket_region) {
  const bool on_aws = settings.endpoint.empty();
  const std::string_view zone = zone_of(bucket);
  if (!zone.empty()) service = "s3express";
  url = parse_endpoint(on_aws ? aws_host(zone, region) : settings.endpoint, settings.tls);
  if ((on_aws || settings.virtual_addressing) && fits_host_name(bucket, url)) {
    url.origin.insert(url.origin.find("://") + 3, fmt::format("{}.", bucket));
  } else {
    url.target += fmt::format("/{}", bucket);
  }
}

}  // namespace headrace::storage
