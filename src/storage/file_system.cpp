#include "storage/file_system.h"

#include <filesystem>

#include "core/environment.h"
#include "core/fail.h"
#include "core/limits.h"
#include "headrace/byte_size.h"
#include "storage/local/file_system.h"
#include "storage/remote/retrying_file_system.h"
#include "storage/schemes.h"
#include "storage/web/address.h"

namespace headrace::storage {
namespace {

std::string absolute_local_path(std::string path) {
  refuse_mangled_address(path);
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, environment("HOME").value_or("~"));
  // ".." is kept, because after a symbolic link it does not undo the previous part.
  std::filesystem::path clean;
  for (const auto& part : std::filesystem::current_path() / path) {
    if (part != ".") clean /= part;
  }
  return clean.string();
}

/// Returns the store of all `paths`, or null if they are local.
const Store* common_store(const std::vector<std::string>& paths) {
  if (paths.empty()) fail<ArgumentError>("the list of paths is empty");
  const Store* store = store_of(paths.front());
  for (const std::string& path : paths) {
    if (store_of(path) == store) continue;
    fail<ArgumentError>(
        "one reader cannot mix paths of different stores, as '{}' and '{}' are; read each by "
        "itself, and join them with concat()",
        without_query(paths.front()), without_query(path));
  }
  return store;
}

}  // namespace

std::string read_index_file(const File& file, const FileInfo& info) {
  if (info.size > kMaxIndexBytes) {
    fail<DataError>("'{}' has {}, over the limit of {} for an index, journal or manifest",
                    info.path, format_bytes(info.size), format_bytes(kMaxIndexBytes));
  }
  std::string text(info.size, '\0');
  if (!text.empty()) file.read(0, std::as_writable_bytes(std::span(text)));
  return text;
}

void check_range(const FileInfo& file, int64_t offset, int64_t bytes) {
  if (offset < 0 || offset > file.size || bytes > file.size - offset) {
    fail<DataError>("'{}' is truncated or damaged: it has {} bytes, but {} are wanted from byte {}",
                    file.path, file.size, bytes, offset);
  }
}

void fail_changed(const FileInfo& file) {
  fail<IoError>("'{}' has changed since the dataset was opened; open the dataset again", file.path);
}

std::shared_ptr<const FileSystem> file_system_for(const std::string& path,
                                                  const StorageOptions& options) {
  const Store* store = store_of(path);
  if (store == nullptr) return local_file_system();
  check_times(options);
  return with_retries(store->open(options), {.proven_seconds = options.retry_seconds});
}

std::shared_ptr<const FileSystem> file_system_for_all(const std::vector<std::string>& paths,
                                                      const StorageOptions& options) {
  common_store(paths);
  return file_system_for(paths.front(), options);
}

void pin_paths(std::vector<std::string>& paths, StorageOptions& options) {
  const Store* store = common_store(paths);
  if (store == nullptr || store->pin == nullptr) return;
  check_times(options);
  store->pin(paths, options);
}

std::string absolute_path(const std::string& path) {
  if (path.empty()) fail<ArgumentError>("the path is empty");
  if (path.find('\0') != std::string::npos) fail<ArgumentError>("a path holds a NUL character");
  std::string result = path.starts_with("file://") ? path.substr(7) : path;
  const size_t scheme_end = result.find("://");
  const bool local = scheme_end == std::string::npos || result.front() == '/';
  result = local ? absolute_local_path(result) : checked_address(result);
  if (is_web_path(result)) return result;  // Its closing slash matters to the server.
  while (result.size() > 1 && result.back() == '/') result.pop_back();
  return result;
}

std::string writable_path(const std::string& path) {
  std::string absolute = absolute_path(path);
  if (const Store* store = store_of(absolute); store != nullptr && !store->writable) {
    fail<ArgumentError>(
        "cannot write to '{}', since such addresses are read-only; give a local folder, or one in "
        "s3:// or gs://",
        without_query(absolute));
  }
  return absolute;
}

}  // namespace headrace::storage
