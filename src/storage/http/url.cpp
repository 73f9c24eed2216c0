#include "storage/http/url.h"

#include <curl/curl.h>

#include <memory>

#include "core/fail.h"
#include "core/lower_case.h"
#include "core/percent_encoding.h"

namespace headrace::storage {
namespace {

class UrlParser {
 public:
  /// After the first call, `text` may be relative.
  bool set(std::string_view text) {
    const std::string escaped = percent_encoded(text, "%:/?#[]@!$&'()*+,;=");
    return curl_url_set(url_.get(), CURLUPART_URL, escaped.c_str(), CURLU_PATH_AS_IS) == CURLUE_OK;
  }

  [[nodiscard]] std::optional<Url> result() const {
    const std::string scheme = part(CURLUPART_SCHEME);
    if (scheme != "http" && scheme != "https") return std::nullopt;
    if (!part(CURLUPART_USER).empty() || !part(CURLUPART_PASSWORD).empty()) return std::nullopt;
    return Url{scheme + "://" + lower_case(part(CURLUPART_HOST)) + part(CURLUPART_PORT, ":"),
               part(CURLUPART_PATH) + part(CURLUPART_QUERY, "?")};
  }

 private:
  /// It is empty, without the prefix, if the address lacks the part.
  [[nodiscard]] std::string part(CURLUPart which, const std::string& prefix = "") const {
    char* text = nullptr;
    curl_url_get(url_.get(), which, &text, CURLU_NO_DEFAULT_PORT);
    const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
    return text == nullptr ? "" : prefix + text;
  }

  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url_{curl_url(), curl_url_cleanup};
};

}  // namespace

std::optional<Url> Url::parse(std::string_view text) {
  UrlParser parser;
  return parser.set(text) ? parser.result() : std::nullopt;
}

std::optional<Url> Url::resolve(std::string_view reference) const {
  UrlParser parser;
  return parser.set(text()) && parser.set(reference) ? parser.result() : std::nullopt;
}

Url parse_endpoint(const std::string& endpoint, bool tls) {
  if (endpoint.find_first_of("@?#") != std::string::npos) {
    fail<ArgumentError>(
        "the endpoint must not hold credentials or a query; give those by themselves, in "
        "storage_options or the environment");
  }
  const std::string scheme = tls ? "https://" : "http://";
  std::optional<Url> url =
      Url::parse(endpoint.find("://") == std::string::npos ? scheme + endpoint : endpoint);
  if (!url) fail<ArgumentError>("the endpoint must look like 'https://host' or 'http://host:9000'");
  while (url->target.ends_with('/')) url->target.pop_back();
  return *url;
}

}  // namespace headrace::storage
