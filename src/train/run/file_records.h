#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "headrace/context.h"
#include "train/run/run_folder.h"

namespace headrace::train {

/// The lists of the files that loaders have read, in the folder of a run or of a whole search. A
/// list is named by the fingerprint that its loader's cursors have, and by its classes and
/// vocabularies.
class FileRecords {
 public:
  explicit FileRecords(RunFolder folder) : folder_(std::move(folder)) {}

  /// Writes the list for `stream`, which `cursor` suits, unless the folder has it.
  void remember(const BatchStream& stream, const Cursor& cursor) const;

  /// Restricts `stream` to the files of a cursor with this fingerprint, and returns how many others
  /// it had. It returns nothing if the folder has no list for them. Throws DataError if a file is
  /// missing, or if the classes or vocabularies differ.
  std::optional<int64_t> restrict(BatchStream& stream, const std::string& fingerprint) const;

  /// Returns the fingerprint that the loader of this name had when the folder first saw it. If this
  /// is the first time, that is `fingerprint`, which is stored if `writes` is set.
  [[nodiscard]] std::string first_fingerprint(const std::string& loader,
                                              const std::string& fingerprint, bool writes) const;

 private:
  RunFolder folder_;
};

}  // namespace headrace::train
