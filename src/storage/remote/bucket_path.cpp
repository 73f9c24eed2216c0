#include "storage/remote/bucket_path.h"

#include <algorithm>
#include <array>
#include <set>

#include "core/fail.h"
#include "core/lower_case.h"

namespace headrace::storage {
namespace {

/// Whether the path ends in a URL query. A question mark is also a wildcard, so only a query that
/// looks like settings or a signed link counts.
bool has_query(std::string_view path) {
  const size_t mark = path.find('?');
  if (mark == std::string::npos) return false;
  const std::string query = lower_case(std::string(path.substr(mark)));
  const size_t first = query.find_first_of("=/");
  if (first == std::string::npos || query[first] != '=') return false;
  constexpr std::array<std::string_view, 9> kWords = {
      "key", "secret", "token", "password", "signature", "x-amz-", "endpoint", "region", "scheme"};
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return query.find(word) != std::string::npos; });
}

}  // namespace

void check_bucket_path(std::string_view path) {
  const std::string_view scheme = path.substr(0, path.find(':'));
  const std::string bucket = lower_case(std::string(bucket_of(path)));
  if (bucket.find_first_of(":@") != std::string::npos || has_query(path)) {
    fail<ArgumentError>(
        "a path must not hold credentials, an endpoint or other settings; write "
        "'{}://bucket/key', and give the rest in storage_options",
        scheme);
  }
  if (bucket.empty() ||
      bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string::npos) {
    fail<ArgumentError>(
        "a path must start with a bucket's name, without wildcards: '{}://bucket/key'", scheme);
  }
}

std::string_view without_scheme(std::string_view path) {
  return path.substr(path.find("://") + 3);
}

std::string_view bucket_of(std::string_view path) {
  path = without_scheme(path);
  return path.substr(0, path.find('/'));
}

std::string_view key_of(std::string_view path) {
  path = without_scheme(path);
  const size_t slash = path.find('/');
  return slash == std::string_view::npos ? "" : path.substr(slash + 1);
}

void remove_folder_markers(std::vector<FileInfo>& entries) {
  std::ranges::sort(entries, {}, [](const FileInfo& it) { return std::tie(it.path, it.folder); });
  std::set<std::string> markers;
  for (auto entry = entries.begin(); entry != entries.end(); ++entry) {
    if (entry->folder || entry->size > 0) continue;
    const auto twin = std::next(entry);
    const std::string prefix = entry->path + '/';
    const auto below = std::ranges::lower_bound(entries, prefix, {}, &FileInfo::path);
    if ((twin != entries.end() && twin->path == entry->path) ||
        (below != entries.end() && below->path.starts_with(prefix)) ||
        entry->path.ends_with("_$folder$")) {
      markers.insert(entry->path);
    }
  }
  std::erase_if(entries, [&](const FileInfo& entry) {
    return !entry.folder && (entry.path.ends_with('/') || markers.contains(entry.path));
  });
}

}  // namespace headrace::storage
