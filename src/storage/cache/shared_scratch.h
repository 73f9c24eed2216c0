#pragma once

#include <functional>
#include <optional>
#include <string>

#include "storage/local/file_lock.h"

namespace headrace::storage {

/// A scratch file that the processes of one host share while any of them holds it.
///
/// It never has a name, so its space is freed however its holders end. They find it through
/// /proc, by claims in the host cache; where either is out of reach, each builds its own.
class SharedScratch {
 public:
  /// The first bytes of the file hold its key.
  static constexpr int64_t kKeyBytes = 32;

  /// Joins the holders of `key`, or has `build` write the file in `folder` while later comers wait.
  /// `build` leaves the first `kKeyBytes` alone.
  SharedScratch(const std::string& folder, const std::string& key, const std::string& waiting_for,
                const std::function<void(const FileDescriptor&)>& build);

  [[nodiscard]] const FileDescriptor& file() const { return file_; }

 private:
  FileDescriptor file_{-1, ""};
  std::optional<FileLock> notice_;
};

}  // namespace headrace::storage
