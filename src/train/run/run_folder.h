#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/local/file_system.h"

namespace headrace::train {

/// A folder, local or on S3, whose files are written atomically. Names are paths within it. This is
/// a thread-safe handle.
class RunFolder {
 public:
  explicit RunFolder(const std::string& path, const StorageOptions& options = {},
                     storage::Durability durability = storage::Durability::kFlushed,
                     storage::Access access = storage::Access::kOwner);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path_of(std::string_view name) const;
  [[nodiscard]] std::string address() const { return files_->host() + ' ' + path_; }
  [[nodiscard]] bool remote() const { return files_->remote(); }

  /// The files below a folder, at any depth, in order, as paths within that folder.
  [[nodiscard]] std::vector<std::string> list(std::string_view folder) const;

  /// Passes the file to `take` in pieces of `kPieceBytes`. Returns false if there is no such file.
  bool read(std::string_view name, const std::function<void(std::string_view)>& take) const;

  /// Reads a small file, such as a journal or a manifest. Throws DataError if it is over the size
  /// limit for those.
  [[nodiscard]] std::optional<std::string> read(std::string_view name) const;

  /// The file appears whole, or not at all.
  [[nodiscard]] std::unique_ptr<storage::FileWriter> create(std::string_view name) const;
  void write(std::string_view name, std::string_view bytes) const;

  void remove(std::string_view name) const;
  void remove_folder(std::string_view folder) const;

  static constexpr int64_t kPieceBytes = int64_t{8} << 20;

 private:
  std::string path_;
  std::shared_ptr<const storage::FileSystem> files_;
};

}  // namespace headrace::train
