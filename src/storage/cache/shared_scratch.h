#pragma once

#include <functional>
#include <optional>
#include <string>

#include "storage/local/file_lock.h"

namespace headrace::storage {

/// A scratch file that the processes of one host share while any of them holds it.
///
/// It never has a name, so its space is freed however its holders end. Each holder advertises its
/// descriptor with a lock file in the host cache, and others open that descriptor through /proc. If
/// the cache or /proc is unavailable, each process builds its own file.
class SharedScratch {
 public:
  /// The first bytes of the file hold its key.
  static constexpr int64_t kKeyBytes = 32;

  /// Opens the file that another process holds for `key`. If there is none, `build` writes it in
  /// `folder` while later processes wait. `build` must not touch the first `kKeyBytes`.
  SharedScratch(const std::string& folder, const std::string& key, const std::string& waiting_for,
                const std::function<void(const FileDescriptor&)>& build);

  [[nodiscard]] const FileDescriptor& file() const { return file_; }

 private:
  FileDescriptor file_{-1, ""};
  std::optional<FileLock> holder_lock_;
};

}  // namespace headrace::storage
