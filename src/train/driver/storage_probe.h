#pragma once

#include <string>

#include "train/ipc/messages.h"
#include "train/run/run_folder.h"

namespace headrace::train {

/// Shows whether a cluster's workers see the run's folder: a file with a token, while this lives.
class StorageProbe {
 public:
  explicit StorageProbe(RunFolder folder);
  ~StorageProbe();
  StorageProbe(const StorageProbe&) = delete;
  StorageProbe& operator=(const StorageProbe&) = delete;

  [[nodiscard]] const std::string& token() const { return token_; }

  /// The worker's side. Throws an ArgumentError with the remedy.
  static void check(const message::Prepare& prepare);

 private:
  RunFolder folder_;
  std::string token_;
};

}  // namespace headrace::train
