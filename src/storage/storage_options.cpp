#include "headrace/storage_options.h"

#include <array>
#include <charconv>
#include <map>
#include <variant>

#include "core/fail.h"
#include "core/lower_case.h"
#include "storage/schemes.h"

namespace headrace {
namespace {

using Options = StorageOptions;

struct Setting {
  std::string_view names;  ///< Synonyms, separated by spaces. The first is Headrace's own name.
  std::variant<std::string Options::*, bool Options::*, double Options::*,
               std::vector<std::string> Options::*>
      field;
};

// Any name may also have "aws_" or "google_" in front.
constexpr std::array<Setting, 15> kSettings = {{
    {"access_key key access_key_id username", &Options::access_key},
    {"secret_key secret secret_access_key password", &Options::secret_key},
    {"token session_token access_token bearer_token", &Options::session_token},
    {"anonymous anon skip_signature", &Options::anonymous},
    {"region region_name default_region", &Options::region},
    {"endpoint endpoint_url endpoint_override", &Options::endpoint},
    {"tls use_ssl", &Options::tls},
    {"verify_tls verify ssl", &Options::verify_tls},
    {"ca_file tls_ca_file_path", &Options::ca_file},
    {"virtual_addressing force_virtual_addressing virtual_hosted_style_request",
     &Options::virtual_addressing},
    {"connect_timeout", &Options::connect_timeout_seconds},
    {"request_timeout read_timeout timeout", &Options::request_timeout_seconds},
    {"retry_timeout", &Options::retry_seconds},
    {"service_account service_account_path service_account_key application_credentials",
     &Options::service_account},
    {"headers", &Options::headers},
}};

const Setting& setting_for(const std::string& name, const std::string& given_name) {
  std::string known;
  for (const Setting& setting : kSettings) {
    const bool listed =
        fmt::format(" {} ", setting.names).find(fmt::format(" {} ", name)) != std::string::npos;
    if (listed && name.find(' ') == std::string::npos) return setting;
    known += fmt::format("{}{}", known.empty() ? "" : ", ",
                         setting.names.substr(0, setting.names.find(' ')));
  }
  if (name == "authorization" || name == "cookie" || name.find('-') != std::string::npos) {
    fail<ArgumentError>(
        "storage_options has no key '{0}'; give a web server's headers as {{'headers': {{'{0}': "
        "...}}}}",
        given_name);
  }
  if (name.starts_with("profile")) {
    fail<ArgumentError>("storage_options cannot choose a profile; set AWS_PROFILE instead");
  }
  fail<ArgumentError>("storage_options has no key '{}'; the keys are {}", given_name, known);
}

void assign(std::string& field, const std::string& value, const std::string& /*name*/) {
  field = value;
}

void assign(bool& field, const std::string& value, const std::string& name) {
  const std::string word = lower_case(value);
  field = word == "true" || word == "1";
  if (!field && word != "false" && word != "0") {
    fail<ArgumentError>("'{}' in storage_options must be true or false", name);
  }
}

void assign(double& field, std::string_view value, const std::string& name) {
  if (value.ends_with('s')) value.remove_suffix(1);
  const char* end = value.data() + value.size();
  if (const auto read = std::from_chars(value.data(), end, field);
      read.ec != std::errc() || read.ptr != end) {
    fail<ArgumentError>("'{}' in storage_options must be a number of seconds", name);
  }
}

void assign(std::vector<std::string>& field, const std::string& value, const std::string& name) {
  if (value.find(": ") == std::string::npos || value.find_first_of("\r\n") != std::string::npos)
    fail<ArgumentError>("'{}' in storage_options must be a dict of names and values", name);
  field.push_back(value);
}

/// Rewrites the settings that other libraries give in another form.
void translate(std::string& name, std::string& value) {
  const std::string word = lower_case(value);
  if (name == "scheme") {
    if (word != "http" && word != "https") {
      fail<ArgumentError>("'scheme' in storage_options must be 'http' or 'https'");
    }
    name = "tls";
    value = word == "https" ? "true" : "false";
  } else if (name == "addressing_style") {
    if (word != "virtual" && word != "path" && word != "auto") {
      fail<ArgumentError>("'addressing_style' in storage_options must be 'virtual' or 'path'");
    }
    name = "virtual_addressing";
    value = word == "virtual" ? "true" : "false";
  } else if (name == "verify" && word != "true" && word != "false" && word != "0" && word != "1") {
    name = "ca_file";
  }
}

}  // namespace

StorageOptions StorageOptions::parse(
    const std::vector<std::pair<std::string, std::string>>& settings) {
  StorageOptions options;
  std::map<const Setting*, std::string> given_as;
  for (const auto& setting_given : settings) {
    const std::string& given_name = setting_given.first;
    std::string name = lower_case(given_name);
    std::string value = setting_given.second;
    if (name.starts_with("aws_")) name.erase(0, 4);
    if (name.starts_with("google_")) name.erase(0, 7);
    // An endpoint that starts with "http://" already allows it. Google needs a project only to make
    // buckets, and says itself when a token has expired.
    if (name == "allow_http" || name == "project" || name == "project_id" ||
        name == "credential_token_expiration") {
      continue;
    }
    translate(name, value);
    const Setting& setting = setting_for(name, given_name);
    const auto earlier = given_as.emplace(&setting, given_name);
    std::visit(
        [&](auto field) {
          const auto before = options.*field;
          assign(options.*field, value, given_name);
          if (!earlier.second && name != "headers" && before != options.*field) {
            fail<ArgumentError>("'{}' and '{}' in storage_options disagree; give one of them",
                                earlier.first->second, given_name);
          }
        },
        setting.field);
  }
  return options;
}

StorageOptions StorageOptions::resolved(std::string_view path) const {
  storage::check_times(*this);
  const storage::Store* store = storage::store_of(path);
  return store != nullptr && store->resolve != nullptr ? store->resolve(*this) : *this;
}

}  // namespace headrace
