#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/thread/locked_cache.h"
#include "formats/arrow/ipc_index.h"

namespace headrace::formats {

/// The IPC files of a dataset, with the mappings and dictionaries that its readers share.
/// Thread-safe.
class IpcFiles {
 public:
  IpcFiles(storage::FileSet files, bool nested, storage::Indexes& indexes);

  [[nodiscard]] const storage::FileSet& set() const { return set_; }
  [[nodiscard]] const std::vector<IpcFile>& all() const { return index_.files; }
  [[nodiscard]] const IpcSchema& schema(size_t file) const {
    return index_.schemas[index_.files[file].schema];
  }

  /// Whether they are read through mappings, which is so if all are local and not compressed.
  [[nodiscard]] bool mapped() const { return mapped_; }

  /// `pool` must outlive the result. Call `check_unchanged` first.
  [[nodiscard]] IpcInput open(size_t file, const BufferPool& pool) const;

  /// Throws IoError if a mapped file has been written since it was listed. Its mapping would give
  /// other rows, or a SIGBUS.
  void check_unchanged(size_t file) const;

  /// Returns the values for the array `indices`.
  [[nodiscard]] std::shared_ptr<IpcDictionary> dictionary(const DictionaryBlocks& blocks,
                                                          const ArrayLayout& indices,
                                                          const IpcInput& input) const;

 private:
  struct Mapping {
    std::once_flag made;
    Buffer bytes;
  };

  storage::FileSet set_;
  IpcIndex index_;
  bool mapped_;
  mutable std::vector<Mapping> mappings_;

  /// A mapped dictionary takes no memory, and stays. Of the others, each leaf keeps its latest.
  LockedCache<std::map<std::pair<const DictionaryBlocks*, int64_t>,
                       std::pair<const DictionaryBlocks*, std::shared_ptr<IpcDictionary>>>>
      dictionaries_;
};

}  // namespace headrace::formats
