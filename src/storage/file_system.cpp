#include "storage/file_system.h"

#include <filesystem>

#include "core/environment.h"
#include "core/fail.h"
#include "storage/local_file_system.h"

namespace headrace {

void check_range(const FileInfo& file, int64_t offset, int64_t bytes) {
  if (offset < 0 || offset > file.size || bytes > file.size - offset) {
    fail<DataError>("'{}' is truncated or damaged: it has {} bytes, but {} are wanted from byte {}",
                    file.path, file.size, bytes, offset);
  }
}

void fail_changed(const FileInfo& file) {
  fail<IoError>("'{}' has changed since the dataset was opened; open the dataset again", file.path);
}

std::shared_ptr<const FileSystem> file_system_for(const std::string& path) {
  if (const size_t end = path.find("://"); end != std::string::npos && path.front() != '/') {
    fail<ArgumentError>("cannot read '{}://' addresses; give a local path", path.substr(0, end));
  }
  return local_file_system();
}

std::string absolute_path(const std::string& path) {
  if (path.empty()) fail<ArgumentError>("the path is empty");
  if (path.find('\0') != std::string::npos) fail<ArgumentError>("a path holds a NUL character");
  std::string result = path.starts_with("file://") ? path.substr(7) : path;
  if (result.find("://") == std::string::npos || result.front() == '/') {
    if (result == "~" || result.starts_with("~/")) {
      result.replace(0, 1, environment("HOME").value_or("~"));
    }
    // ".." stays: after a link it does not mean the folder before.
    std::filesystem::path clean;
    for (const auto& part : std::filesystem::current_path() / result) {
      if (part != ".") clean /= part;
    }
    result = clean.string();
  }
  while (result.size() > 1 && result.back() == '/') result.pop_back();
  return result;
}

}  // namespace headrace
