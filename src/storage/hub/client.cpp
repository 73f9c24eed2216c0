#include "storage/hub/client.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "core/percent_encoding.h"
#include "storage/remote/content_mark.h"
#include "storage/remote/retrier.h"
#include "storage/web/file.h"

namespace headrace::storage {
namespace {

[[noreturn]] void fail_on_hub(const HubSettings& settings, const HttpResponse& response,
                              std::string_view action, const std::string& path) {
  const HubPath parts(path);
  const std::string_view code = response.header("x-error-code");
  const std::string_view login =
      settings.token.empty()
          ? "give a token, by `hf auth login`, HF_TOKEN or 'token' in storage_options"
          : "check that the token, from `hf auth login`, HF_TOKEN or 'token' in storage_options, "
            "is valid and may read it";
  if (code == "GatedRepo") {
    fail<IoError>(
        "cannot {} '{}': the dataset is gated; accept its terms at {}/datasets/{}, and {}", action,
        path, settings.endpoint.origin, parts.repository, login);
  }
  if (code == "RevisionNotFound") {
    fail<NotFoundError>("cannot {} '{}': the dataset has no revision '{}'", action, path,
                        parts.revision);
  }
  // The Hub does not tell strangers whether a repository exists.
  if (code == "RepoNotFound" || (response.status == 401 && settings.token.empty())) {
    fail<NotFoundError>("cannot {} '{}': the dataset '{}' does not exist, or is private; if so, {}",
                        action, path, parts.repository, login);
  }
  Failure failure = response.failure();
  if (const std::string_view said = response.header("x-error-message"); !said.empty())
    failure.detail += fmt::format(": {}", said);
  raise(failure, action, path,
        {.host = settings.endpoint.origin,
         .address = "'endpoint' in storage_options or HF_ENDPOINT",
         .access = std::string(login),
         .trust = "'ca_file' in storage_options or SSL_CERT_FILE",
         .secrets = {settings.token}});
}

[[noreturn]] void fail_not_hub(const std::string& path) {
  fail<IoError>(
      "cannot open '{}': the server does not answer as the Hugging Face Hub does; check 'endpoint' "
      "in storage_options or HF_ENDPOINT",
      path);
}

/// Returns the address in a header such as `<https://...>; rel="next"`, or an empty text.
std::string_view next_page_in(std::string_view links) {
  const size_t relation = std::min(links.find("rel=\"next\""), links.find("rel=next"));
  if (relation == std::string_view::npos) return {};
  const size_t start = links.rfind('<', relation) + 1;
  return links.substr(start, links.find('>', start) - start);
}

/// A file has no time on the Hub, so the hash of its content stands in for that.
void add_hub_entries(const std::string& text, const std::string& path,
                     std::vector<FileInfo>& entries) {
  try {
    const nlohmann::json page = nlohmann::json::parse(text);
    for (const nlohmann::json& entry : page.get_ref<const nlohmann::json::array_t&>()) {
      const bool file = entry.at("type") == "file";
      const uint64_t version = hash_bytes(cell_of(entry.value("oid", std::string())));
      entries.push_back({entry.at("path").get<std::string>(),
                         file ? entry.at("size").get<int64_t>() : 0,
                         with_content_mark(version, version), !file});
    }
  } catch (const nlohmann::json::exception&) {
    fail_not_hub(path);
  }
}

}  // namespace

HubClient::HubClient(const StorageOptions& options)
    : settings_(options),
      retry_seconds_(options.retry_seconds),
      web_(std::make_shared<WebClient>(options, std::bind_front(fail_on_hub, settings_))) {}

Link HubClient::link_to(Url url) const {
  if (settings_.token.empty() || url.origin != settings_.endpoint.origin) return {std::move(url)};
  return {std::move(url), {"Authorization: Bearer " + settings_.token}};
}

Link HubClient::link_to(const std::string& target) const {
  return link_to(Url{settings_.endpoint.origin, settings_.endpoint.target + target});
}

std::string HubClient::commit_of(const HubPath& path) const {
  if (is_commit(path.revision)) return path.revision;
  const std::string target =
      fmt::format("/api/datasets/{}/revision/{}", path.repository, percent_encoded(path.revision));
  return *commits_.get(target, [&] {
    HttpRequest request;
    // Without this parameter, the answer names every file.
    const HttpResponse response = web_->get(link_to(target + "?expand=sha"), request);
    web_->check(response, "open", path.top);
    const auto about = nlohmann::json::parse(response.body, nullptr, /*allow_exceptions=*/false);
    const auto commit = about.find("sha");
    if (commit == about.end() || !commit->is_string() || !is_commit(commit->get<std::string>()))
      fail_not_hub(path.top);
    return commit->get<std::string>();
  });
}

std::vector<FileInfo> HubClient::fetch_tree(Link link, const std::string& path) const {
  std::vector<FileInfo> entries;
  for (bool first = true;; first = false) {
    const auto fetch = [&] {
      HttpRequest request;
      HttpResponse response = web_->get(link, request);
      if (first && response.header("x-error-code") == "EntryNotFound")
        return HttpResponse{.body = "[]"};
      web_->check(response, "list", path);
      return response;
    };
    const HttpResponse page = first ? fetch() : retry_step(retry_seconds_, fetch);
    add_hub_entries(page.body, path, entries);
    const std::string_view next = next_page_in(page.header("link"));
    if (next.empty()) break;
    std::optional<Url> url = link.url.resolve(next);
    if (!url || url->text() == link.text()) fail_not_hub(path);
    link = link_to(*std::move(url));
  }
  std::ranges::sort(entries, {}, &FileInfo::path);
  return entries;
}

HubClient::Entries HubClient::tree(const HubPath& path, const std::string& folder,
                                   bool recursive) const {
  const std::string_view slash = folder.empty() ? "" : "/";
  const std::string target =
      fmt::format("/api/datasets/{}/tree/{}{}{}?recursive={}&expand=false", path.repository,
                  commit_of(path), slash, percent_encoded(folder), recursive);
  return trees_.get(target, [&] {
    return fetch_tree(link_to(target), fmt::format("{}{}{}", path.top, slash, folder));
  });
}

std::unique_ptr<File> HubClient::open(const FileInfo& file) const {
  const HubPath path(file.path);
  const std::string target = fmt::format("/datasets/{}/resolve/{}/{}", path.repository,
                                         commit_of(path), percent_encoded(path.file, "/"));
  return open_web_file(web_, link_to(target), file);
}

}  // namespace headrace::storage
