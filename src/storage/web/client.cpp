#include "storage/web/client.h"

#include <fmt/format.h>

#include <optional>

#include "core/fingerprint.h"

namespace headrace::storage {
namespace {

/// What is forgotten beyond this only costs another request.
constexpr size_t kMaxRememberedLinks = 4096;

bool is_redirect(const HttpResponse& response) {
  return response.status / 100 == 3 && !response.header("location").empty();
}

HttpResponse refusal(std::string reason) {
  return {.broken = {Failure::Cause::kOther, std::move(reason)}};
}

}  // namespace

WebClient::WebClient(const StorageOptions& options, Fail fail)
    : http_(HttpClient::shared(HttpSettings(options))),
      fail_(std::move(fail)),
      identity_(random_fingerprint()) {}

HttpResponse WebClient::follow(Link& link, HttpRequest& request) const {
  constexpr int kMaxRedirects = 10;
  const size_t own_headers = request.headers.size();
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    request.url = link.url;
    // Ranges and sizes must be those of the file itself.
    request.headers.emplace_back("Accept-Encoding: identity");
    request.headers.insert(request.headers.end(), link.headers.begin(), link.headers.end());
    HttpResponse response = http_->send(request);
    request.headers.resize(own_headers);
    if (response.ok() && !response.has_content())
      return refusal(
          fmt::format("HTTP status {}, with which the file does not come", response.status));
    if (!is_redirect(response)) return response;
    std::optional<Url> next = link.url.resolve(response.header("location"));
    if (!next) return refusal("a redirect leads to something other than a plain web address");
    if (link.url.tls() && !next->tls()) return refusal("a redirect leads from https to http");
    if (next->origin != link.url.origin) link.headers.clear();
    link.url = *std::move(next);
  }
  return refusal("too many redirects");
}

HttpResponse WebClient::get(const Link& link, HttpRequest& request) const {
  const std::string key = link.text();
  std::optional<Link> known = targets_.with([&](auto& targets) {
    const auto found = targets.find(key);
    return found == targets.end() ? std::nullopt : std::optional(found->second);
  });
  if (known) {
    HttpResponse response = follow(*known, request);
    if (response.ok() || response.failure().cause == Failure::Cause::kBusy) return response;
    // Such addresses are often signed, and expire.
    targets_.with([&](auto& targets) { targets.erase(key); });
  }
  Link target = link;
  HttpResponse response = follow(target, request);
  // Even a new one may have expired by the time that it is asked for.
  const auto is_denied_further_on = [&] { return response.status == 403 && target.text() != key; };
  for (int again = 0; again < 2 && is_denied_further_on(); ++again)
    response = follow(target = link, request);
  if (!response.ok() || target.text() == key) return response;
  targets_.with([&](auto& targets) {
    if (targets.size() >= kMaxRememberedLinks) targets.clear();
    targets[key] = std::move(target);
  });
  return response;
}

bool WebClient::lacks_ranges(const Link& link) const {
  return without_ranges_.with([&](const auto& links) { return links.contains(link.text()); });
}

void WebClient::note_lack_of_ranges(const Link& link) const {
  without_ranges_.with([&](auto& links) {
    if (links.size() >= kMaxRememberedLinks) links.clear();
    links.insert(link.text());
  });
}

}  // namespace headrace::storage
