#pragma once

#include <string>

#include "train/ipc/messages.h"
#include "train/run/run_folder.h"

namespace headrace::train {

/// Checks that a cluster's workers see the same run folder as the driver. While it lives, the
/// folder holds a file with a random token.
class StorageProbe {
 public:
  explicit StorageProbe(RunFolder folder);
  ~StorageProbe();
  StorageProbe(const StorageProbe&) = delete;
  StorageProbe& operator=(const StorageProbe&) = delete;

  [[nodiscard]] const std::string& token() const { return token_; }

  /// Looks for the token, in a worker. Throws an ArgumentError that says how to share the folder.
  static void check(const message::Prepare& prepare);

 private:
  RunFolder folder_;
  std::string token_;
};

}  // namespace headrace::train
