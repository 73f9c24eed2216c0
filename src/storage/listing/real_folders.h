#pragma once

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::storage {

/// Gives each folder one spelling, so that a file which is named twice can be found out. Paths keep
/// their "..", and only the file system knows where those lead. Without any, it is not asked.
class RealFolders {
 public:
  RealFolders(const std::vector<std::string>& paths, bool remote)
      : resolves_(!remote && std::ranges::any_of(paths, [](const std::string& path) {
          return path.find("/..") != std::string::npos;
        })) {}

  /// The result lasts as long as both this and `folder` do.
  std::string_view of(std::string_view folder) {
    if (!resolves_) return folder;
    const auto [entry, added] = known_.try_emplace(std::string(folder), folder);
    if (added) {
      std::error_code error;
      const std::filesystem::path real = std::filesystem::canonical(folder, error);
      if (!error) entry->second = real.string();
    }
    return entry->second;
  }

 private:
  bool resolves_;
  std::map<std::string, std::string> known_;
};

}  // namespace headrace::storage
