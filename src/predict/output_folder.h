#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/writer/parquet_sink.h"
#include "predict/folder_lock.h"
#include "predict/provenance.h"

namespace headrace::predict {

/// The summaries of some parts, by the index of their task.
using Parts = std::map<int64_t, formats::ParquetSummary>;

/// Returns the file system on which a part is safe from a power cut once it has appeared.
std::shared_ptr<const storage::FileSystem> file_system_for_parts(const std::string& path,
                                                                 const StorageOptions& options);

/// The folder of a prediction, which has a part for each finished task. It is locked while this
/// lives.
class OutputFolder {
 public:
  /// Throws ArgumentError, and changes nothing, if it holds a file that no task would write.
  OutputFolder(const std::string& path, const StorageOptions& options,
               const std::vector<Range>& tasks);
  ~OutputFolder();
  OutputFolder(const OutputFolder&) = delete;
  OutputFolder& operator=(const OutputFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string path_of(int64_t task) const { return path_ + '/' + names_[task]; }
  [[nodiscard]] FolderLock& lock() { return *lock_; }

  /// Reads the parts' footers. Throws ArgumentError if one was not made as `wanted` says, whose
  /// weights and inputs it sets to theirs.
  Parts read_parts(Provenance& wanted) const;

  /// Removes the mark of a finished folder.
  void reopen() const;

  /// Gives all parts `schema`, and then marks the folder as finished.
  void finish(const Parts& parts, const std::string& schema);

  /// Throws an ArgumentError that says what the folder `holds`.
  [[noreturn]] void refuse(std::string_view holds) const;

 private:
  [[nodiscard]] std::vector<storage::FileInfo> list() const;
  [[nodiscard]] std::vector<storage::FileInfo> list_parts() const;
  [[nodiscard]] std::optional<int64_t> task_of(const storage::FileInfo& part) const;
  [[nodiscard]] std::string_view name_of(const storage::FileInfo& file) const;
  [[nodiscard]] int threads() const;
  void remove_unfinished_files() const;

  std::string path_;
  std::shared_ptr<const storage::FileSystem> files_;
  std::vector<std::string> names_;  ///< By task, which is also their sorted order.
  std::optional<FolderLock> lock_;
};

}  // namespace headrace::predict
