#include "storage/web/address.h"

#include <fmt/format.h>

#include "core/fail.h"

namespace headrace::storage {
namespace {

std::string_view before_fragment(std::string_view url) {
  return url.substr(0, url.find('#'));
}

/// It starts with its question mark, or is empty.
std::string_view query_in(std::string_view url) {
  url = before_fragment(url);
  return url.substr(std::min(url.find('?'), url.size()));
}

Url parse_web_path(std::string_view path) {
  if (std::optional<Url> url = Url::parse(path)) return *std::move(url);
  if (path.find('@') != std::string_view::npos) {
    fail<ArgumentError>(
        "a URL must not hold a user's name or a password; give an Authorization header under "
        "'headers' in storage_options");
  }
  fail<ArgumentError>("a URL must look like 'https://host/file'");
}

}  // namespace

std::string without_query(std::string_view path) {
  if (!is_web_path(path)) return std::string(path);
  std::string_view start = path.substr(0, path.find_first_of("?#"));
  while (start.ends_with('/')) start.remove_suffix(1);
  return fmt::format("{}{}", start, path.substr(before_fragment(path).size()));
}

std::string with_urls_masked(std::string_view text) {
  std::string masked;
  for (size_t start = text.find("://"); start != std::string_view::npos; start = text.find("://")) {
    masked += text.substr(0, start + 3);
    const bool web = masked.ends_with("http://") || masked.ends_with("https://");
    text.remove_prefix(start + 3);
    std::string_view url = text.substr(0, web ? text.find_first_of(" \t\n'\"") : 0);
    text.remove_prefix(url.size());
    if (const size_t at = url.substr(0, url.find_first_of("/?")).rfind('@');
        at != std::string_view::npos) {
      masked += "***";
      url.remove_prefix(at);
    }
    const size_t mark = url.find('?');
    masked.append(url.substr(0, mark)).append(mark == std::string_view::npos ? "" : "?***");
  }
  return masked.append(text);
}

void check_web_path(std::string_view path) {
  // Braces may stand for several hosts, so the address is parsed only once they are expanded.
  const std::string_view authority = path.substr(0, path.find('/', path.find("://") + 3));
  if (path.find('{') == std::string_view::npos || authority.find('@') != std::string_view::npos)
    parse_web_path(path);
  if (without_query(path).find('*') != std::string::npos) {
    fail<ArgumentError>(
        "a web server cannot list its files, so a URL takes no '*'; give a list, or a brace "
        "pattern such as 'part-{{000..127}}.parquet'");
  }
}

void move_queries_to_links(std::vector<std::string>& paths, StorageOptions& options) {
  std::map<std::string, std::map<std::string, size_t>> numbers_by_path;
  for (const std::string& path : paths) {
    parse_web_path(path);
    auto& numbers = numbers_by_path[without_query(path)];
    numbers.emplace(path, numbers.size() + 1);
  }
  for (std::string& path : paths) {
    const auto& numbers = numbers_by_path[without_query(path)];
    if (numbers.size() > 1) {
      path = fmt::format("{}#{:0{}}", before_fragment(path), numbers.at(path),
                         std::to_string(numbers.size()).size());
    }
    std::string name = without_query(path);
    if (name != path) options.links.push_back(path);
    path = std::move(name);
  }
}

WebLinks::WebLinks(const StorageOptions& options) {
  for (const std::string& link : options.links) by_path_[without_query(link)] = link;
}

Url WebLinks::url_of(const std::string& path) const {
  if (const auto own = by_path_.find(path); own != by_path_.end())
    return parse_web_path(own->second);
  Url url = parse_web_path(path);
  if (by_path_.empty() || !query_in(path).empty()) return url;
  for (std::string_view folder = path; is_web_path(folder);) {
    folder = folder.substr(0, folder.rfind('/'));
    const auto found = by_path_.find(folder);
    if (found != by_path_.end())
      return parse_web_path(fmt::format("{}{}", before_fragment(path), query_in(found->second)));
  }
  return url;
}

}  // namespace headrace::storage
