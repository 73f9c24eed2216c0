#pragma once

#include <string>

namespace headrace::storage {

/// What the chosen profile of the AWS config file says, apart from credentials.
struct AwsProfile {
  /// Reads the profile that AWS_PROFILE names, or the default one. What is missing stays empty.
  static AwsProfile load();

  std::string region;
  std::string endpoint;
  std::string ca_bundle;
  bool fips = false;  ///< A variable beats the file for this and the next.
  bool dual_stack = false;
};

}  // namespace headrace::storage
