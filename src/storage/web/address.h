#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/storage_options.h"
#include "storage/http/url.h"

namespace headrace::storage {

/// Whether an absolute path is a URL of HTTP or HTTPS.
inline bool is_web_path(std::string_view path) {
  return path.starts_with("http://") || path.starts_with("https://");
}

/// Returns the path as messages may show it: a URL loses its query, which is often a secret, and
/// a closing slash.
std::string without_query(std::string_view path);

/// Masks the queries and passwords of the URLs in any text, such as a traceback's source lines.
std::string with_urls_masked(std::string_view text);

/// Throws an ArgumentError, which does not quote the URL, unless it can name a file.
void check_web_path(std::string_view path);

/// Moves the URLs that have a query or a closing slash to `options.links`, and leaves each without
/// those in `paths`. So the files' names, order and fingerprint stay the same when links are signed
/// anew. URLs that differ only in their query are told apart by "#1", "#2" and so on.
void move_queries_to_links(std::vector<std::string>& paths, StorageOptions& options);

/// Finds the address of a path whose query was moved to the options.
class WebLinks {
 public:
  explicit WebLinks(const StorageOptions& options);

  /// A file within a folder's URL gets the folder's query.
  [[nodiscard]] Url url_of(const std::string& path) const;

 private:
  std::map<std::string, std::string, std::less<>> by_path_;
};

}  // namespace headrace::storage
