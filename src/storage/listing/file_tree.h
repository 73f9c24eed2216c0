#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/fingerprint.h"
#include "core/memory/buffer_pool.h"
#include "storage/listing/file_list.h"

namespace headrace::storage {

/// Like a FileSet, for millions of small files that are read whole. It keeps only the names of
/// local files, so it reads one that has changed as it then is. Thread-safe.
class FileTree {
 public:
  /// Numbers the files in the order given. There is at least one.
  FileTree(std::shared_ptr<const FileSystem> system, FileListPtr files);

  [[nodiscard]] int64_t size() const { return folder_starts_.back(); }
  [[nodiscard]] bool remote() const { return remote_; }
  [[nodiscard]] int64_t folder_of(int64_t file) const;
  [[nodiscard]] std::string path(int64_t file) const;
  [[nodiscard]] Buffer read(int64_t file, const BufferPool& pool) const;

  /// From all relative names and the sizes of up to 4,096 evenly spaced files. It is the same for a
  /// moved copy, and cursors depend on how it is computed.
  struct Survey {
    Fingerprint fingerprint;
    int64_t mean_bytes = 0;
    std::string stamp;  ///< A hash of the folder and of those files' times. Cursors do not use it.
    std::string identity;  ///< Unlike `stamp`, it also differs once one of them is replaced.
  };
  [[nodiscard]] Survey survey() const;

  /// Different once any file is moved or changed. Inspects every local file.
  [[nodiscard]] std::string identity() const;

  /// The only file, or the deepest folder above them all.
  [[nodiscard]] std::string title() const { return size() == 1 ? path(0) : root_; }

 private:
  [[nodiscard]] int64_t spaced_file(int64_t index, int64_t count) const;
  [[nodiscard]] FileStamp stamp(int64_t file) const;
  [[nodiscard]] std::vector<FileStamp> spaced_stamps(int64_t count) const;

  std::shared_ptr<const FileSystem> system_;
  bool remote_;
  FileListPtr files_;
  std::span<const FolderListing> folders_;
  std::vector<int64_t> folder_starts_ = {0};  ///< Each folder's first file, then the file count.
  std::string root_;                          ///< With a closing slash.
};

}  // namespace headrace::storage
