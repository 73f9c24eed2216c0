#pragma once

#include "core/fail.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// The base of stores that cannot be written. Writers refuse them earlier, by `writable_path`.
class ReadOnlyFileSystem : public FileSystem {
 public:
  [[nodiscard]] std::unique_ptr<FileWriter> create(const std::string& /*path*/) const final {
    refuse();
  }
  void remove(const std::string& /*path*/) const final { refuse(); }

 private:
  [[noreturn]] void refuse() const { fail<IoError>("{} is read-only", host()); }
};

}  // namespace headrace::storage
