#include "storage/s3/profile.h"

#include <fstream>
#include <map>
#include <string_view>

#include "core/environment.h"
#include "core/lower_case.h"

namespace headrace::storage {
namespace {

std::string without_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(kBlanks) + 1));
}

/// Returns the values by "section/key". Those indented below an empty key are "section/key/key".
std::map<std::string, std::string> read_aws_config(const std::string& path) {
  std::map<std::string, std::string> values;
  std::ifstream file(path);
  std::string section;
  std::string parent;
  size_t parent_indent = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);
    const std::string text = without_blanks(
        line.substr(0, std::min({line.find(" #"), line.find("\t#"), line.find(" ;")})));
    const size_t indent = line.find_first_not_of(" \t");
    const size_t sign = text.find('=');
    if (text.starts_with('[')) {
      section = without_blanks(text.substr(1, text.find(']') - 1)) + '/';
      if (section == "profile default/") section = "default/";
      parent.clear();
    } else if (sign != std::string::npos && !text.starts_with('#') && !text.starts_with(';')) {
      if (indent <= parent_indent) parent.clear();
      const std::string key = lower_case(without_blanks(text.substr(0, sign)));
      std::string name = section;
      const std::string& value = values[name.append(parent).append(key)] =
          without_blanks(text.substr(sign + 1));
      if (!value.empty() || !parent.empty()) continue;
      parent = key + '/';
      parent_indent = indent;
    }
  }
  return values;
}

}  // namespace

AwsProfile AwsProfile::load() {
  std::map<std::string, std::string> values = read_aws_config(
      environment("AWS_CONFIG_FILE").value_or(environment("HOME").value_or("") + "/.aws/config"));
  const std::string name = given_or_environment("", {"AWS_PROFILE", "AWS_DEFAULT_PROFILE"});
  const std::string section =
      name.empty() || name == "default" ? "default/" : "profile " + name + '/';
  std::string endpoint = values["services " + values[section + "services"] + "/s3/endpoint_url"];
  if (endpoint.empty()) endpoint = values[section + "endpoint_url"];
  const auto is_on = [&](const char* variable, const char* key) {
    return lower_case(environment(variable).value_or(values[section + key])) == "true";
  };
  if (is_on("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "ignore_configured_endpoint_urls"))
    endpoint.clear();
  return {values[section + "region"], endpoint, values[section + "ca_bundle"],
          is_on("AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint"),
          is_on("AWS_USE_DUALSTACK_ENDPOINT", "use_dualstack_endpoint")};
}

}  // namespace headrace::storage
