#pragma once

#include <string>

#include "headrace/dataset.h"
#include "shuffle_bench/key_tally.h"
#include "shuffle_bench/settings.h"

namespace headrace::cli {

/// A folder for the table: `--data-dir`, or else a temporary one that goes with this object.
class DataFolder {
 public:
  explicit DataFolder(const ShuffleSettings& settings);
  ~DataFolder();
  DataFolder(const DataFolder&) = delete;
  DataFolder& operator=(const DataFolder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  bool temporary_;
};

/// Generates the table in `folder`, or opens the one that is there.
Dataset prepare_table(const std::string& folder, const ShuffleSettings& settings);

/// What an epoch must deliver: the keys from 0 to `rows` - 1.
KeyTally tally_of_all_keys(int64_t rows);

}  // namespace headrace::cli
