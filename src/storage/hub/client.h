#pragma once

#include <memory>
#include <string>
#include <vector>

#include "core/thread/once_map.h"
#include "storage/file_system.h"
#include "storage/hub/path.h"
#include "storage/hub/settings.h"
#include "storage/web/client.h"

namespace headrace::storage {

/// Asks the Hugging Face Hub about datasets. The Hub allows few such requests, and a commit never
/// changes, so each answer is kept. Thread-safe.
class HubClient {
 public:
  /// They are sorted, and their paths start at the top of the repository.
  using Entries = std::shared_ptr<const std::vector<FileInfo>>;

  explicit HubClient(const StorageOptions& options);

  [[nodiscard]] std::string host() const { return settings_.endpoint.origin; }

  /// Returns the commit that the path's revision named when it was first asked for.
  [[nodiscard]] std::string commit_of(const HubPath& path) const;

  /// Returns what lies in a folder of the path's repository, which is nothing if it is missing.
  [[nodiscard]] Entries tree(const HubPath& path, const std::string& folder, bool recursive) const;

  [[nodiscard]] std::unique_ptr<File> open(const FileInfo& file) const;

 private:
  /// The link has the token only if it leads to the Hub itself.
  [[nodiscard]] Link link_to(Url url) const;
  [[nodiscard]] Link link_to(const std::string& target) const;
  [[nodiscard]] std::vector<FileInfo> fetch_tree(Link link, const std::string& path) const;

  HubSettings settings_;
  double retry_seconds_;
  std::shared_ptr<const WebClient> web_;
  OnceMap<std::string> commits_;
  OnceMap<std::vector<FileInfo>> trees_;
};

}  // namespace headrace::storage
