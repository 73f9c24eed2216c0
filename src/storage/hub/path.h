#pragma once

#include <string>
#include <string_view>

namespace headrace::storage {

/// The parts of "hf://datasets/owner/name@revision/file".
struct HubPath {
  /// Throws an ArgumentError for any other path.
  explicit HubPath(std::string_view path);

  /// Returns the path with this commit as its revision.
  [[nodiscard]] std::string at(std::string_view commit) const;

  std::string repository;  ///< "owner/name".
  std::string revision = "main";
  std::string file;  ///< It is empty for the repository itself.
  std::string top;   ///< All that comes before the file and its slash, as it was written.
};

inline bool is_hub_path(std::string_view path) {
  return path.starts_with("hf://");
}

bool is_commit(std::string_view revision);

}  // namespace headrace::storage
