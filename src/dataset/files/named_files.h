#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/memory/buffer_pool.h"
#include "core/thread/locked_cache.h"
#include "storage/file_system.h"
#include "storage/schemes.h"

namespace headrace::dataset {

/// Finds the files that the rows of a table name. Thread-safe.
class NamedFiles {
 public:
  /// Relative names start from the absolute `folder`. If it `confines` them, no name may lead out
  /// of it.
  NamedFiles(std::string folder, bool confines, StorageOptions storage);

  /// A later failure of one of these origins is an outage, and makes no bad rows. Call it before
  /// other threads get this object.
  void rely_on(std::vector<std::string> hosts) { live_hosts_ = std::move(hosts); }

  /// A file, or why a name gives none. Only the name and the file are at fault then: a failure of
  /// the storage is thrown.
  struct Found {
    storage::FileInfo file;
    std::string trouble;
  };

  /// Works out the file's path, and asks no storage.
  [[nodiscard]] Found resolve(std::string_view name) const;

  /// Also looks the file up.
  [[nodiscard]] Found find(std::string_view name) const;

  [[nodiscard]] Buffer read(const storage::FileInfo& file, const BufferPool& pool) const;

  [[nodiscard]] const storage::FileSystem& system_for(const std::string& path) const;

 private:
  using Systems = std::map<const storage::Store*, std::shared_ptr<const storage::FileSystem>>;

  void refuse_second_store(const std::string& path, const Systems& in_use) const;
  [[nodiscard]] std::string path_of(std::string_view name) const;
  [[nodiscard]] bool holds(const std::string& path) const;
  [[nodiscard]] std::string hint_for_missing(std::string_view name, const std::string& path) const;

  std::string folder_;                  ///< With a closing slash.
  std::vector<std::string> spellings_;  ///< Of `folder_`, if it confines the names.
  StorageOptions storage_;
  std::vector<std::string> live_hosts_;
  std::shared_ptr<const storage::FileSystem> local_;

  LockedCache<Systems> remote_;  ///< Each is made for its store's first path.
};

/// Returns the scheme, host and port of a URL, and nothing for another path.
std::string origin_of(std::string_view path);

/// Whether an absolute path is in a remote store.
inline bool is_remote_path(std::string_view path) {
  return !path.starts_with('/');
}

}  // namespace headrace::dataset
