#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "storage/local/file_system.h"
#include "train/run/full_disk.h"

namespace headrace::train {

/// A folder, local or remote, whose files are written atomically. Names are paths within it. This
/// is a thread-safe handle. A remote file that is too large for one S3 upload is several objects.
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

  /// The names of the files and folders directly within a folder, in no order.
  [[nodiscard]] std::vector<std::string> entries(std::string_view folder) const;
  [[nodiscard]] bool has(std::string_view name) const;

  /// Passes the file to `take` in pieces of `kPieceBytes`. Returns false if there is no such file.
  bool read(std::string_view name, const std::function<void(std::string_view)>& take) const;

  /// Reads a small file, such as a journal or a manifest. Throws DataError if it is over the size
  /// limit for those.
  [[nodiscard]] std::optional<std::string> read(std::string_view name) const;

  /// The file appears whole, or not at all. While the disk is full, `fill` is called again with an
  /// empty file, for up to `StorageOptions::retry_seconds`.
  void write(std::string_view name, const std::function<void(storage::FileWriter&)>& fill) const;
  void write(std::string_view name, std::string_view bytes) const;

  void remove(std::string_view name) const;
  void remove_folder(std::string_view folder) const;

  /// Removes a folder if there is no file below it.
  void remove_if_empty(std::string_view folder) const;

  static constexpr int64_t kPieceBytes = int64_t{8} << 20;

 private:
  std::string path_;
  std::shared_ptr<const storage::FileSystem> files_;
  std::shared_ptr<FullDiskRetrier> retrier_;
};

}  // namespace headrace::train
