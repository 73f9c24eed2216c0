#include "storage/hub/settings.h"

#include <fstream>

#include "core/environment.h"
#include "core/fail.h"
#include "storage/remote/token_options.h"

namespace headrace::storage {
namespace {

bool is_hub_flag_set(const char* variable) {
  const std::string word = lower_case(environment(variable).value_or(""));
  return word == "1" || word == "true" || word == "yes" || word == "on";
}

std::string saved_token() {
  const std::string home = environment("HOME").value_or("");
  const std::string folder = environment("HF_HOME").value_or(
      environment("XDG_CACHE_HOME").value_or(home + "/.cache") + "/huggingface");
  std::string path = environment("HF_TOKEN_PATH").value_or(folder + "/token");
  if (path.starts_with("~/")) path.replace(0, 1, home);
  std::string token;
  std::ifstream(path) >> token;
  return token.starts_with("\xef\xbb\xbf") ? token.substr(3) : token;
}

}  // namespace

HubSettings::HubSettings(const StorageOptions& given) {
  if (is_hub_flag_set("HF_HUB_OFFLINE")) {
    fail<IoError>(
        "cannot reach the Hugging Face Hub, since HF_HUB_OFFLINE is set; unset it, or give the "
        "folder into which the dataset was downloaded");
  }
  const StorageOptions options = options_for_token(given);
  const std::string address = given_or_environment(options.endpoint, {"HF_ENDPOINT"});
  endpoint = parse_endpoint(address.empty() ? "huggingface.co" : address, options.tls);
  token = options.session_token;
  if (token.starts_with('{') || token.starts_with("ya29.") || token.ends_with(".json"))
    fail<ArgumentError>("'token' in storage_options is for Google Cloud, and not for hf://");
  const bool asked_for = lower_case(given.session_token) == "true";
  if (!options.anonymous && (asked_for || !is_hub_flag_set("HF_HUB_DISABLE_IMPLICIT_TOKEN"))) {
    token = given_or_environment(token, {"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    if (token.empty()) token = saved_token();
  }
  std::erase_if(token, [](unsigned char letter) { return letter <= ' '; });
}

}  // namespace headrace::storage
