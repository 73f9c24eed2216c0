#include "storage/file_system.h"

#include <filesystem>

#include "core/environment.h"
#include "core/fail.h"
#include "core/limits.h"
#include "core/lower_case.h"
#include "headrace/byte_size.h"
#include "storage/local/file_system.h"
#include "storage/remote/retrying_file_system.h"
#include "storage/s3/file_system.h"
#include "storage/s3/uri.h"

namespace headrace::storage {
namespace {

std::string absolute_local_path(std::string path) {
  if (path.starts_with("s3:/")) {
    fail<ArgumentError>(
        "an S3 path starts with 's3://', not 's3:/'; give it as a string, since pathlib drops a "
        "slash");
  }
  if (path == "~" || path.starts_with("~/")) path.replace(0, 1, environment("HOME").value_or("~"));
  // ".." is kept, because after a symbolic link it does not undo the previous part.
  std::filesystem::path clean;
  for (const auto& part : std::filesystem::current_path() / path) {
    if (part != ".") clean /= part;
  }
  return clean.string();
}

std::string s3_path(std::string address, size_t scheme_end) {
  const std::string scheme = lower_case(address.substr(0, scheme_end));
  if (scheme != "s3" && scheme != "s3a") {
    fail<ArgumentError>("cannot read '{}://' addresses; give a local path or 's3://bucket/key'",
                        scheme);
  }
  address.replace(0, scheme_end, "s3");
  check_s3_path(address);
  return address;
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
  if (!path.starts_with(kS3Scheme)) return local_file_system();
  return with_retries(s3_file_system(options), {.proven_seconds = options.retry_seconds});
}

std::shared_ptr<const FileSystem> file_system_for_all(const std::vector<std::string>& paths,
                                                      const StorageOptions& options) {
  if (paths.empty()) fail<ArgumentError>("the list of paths is empty");
  for (const std::string& path : paths) {
    if (path.starts_with(kS3Scheme) == paths.front().starts_with(kS3Scheme)) continue;
    fail<ArgumentError>("one dataset cannot mix local and S3 paths, as '{}' and '{}' do",
                        paths.front(), path);
  }
  return file_system_for(paths.front(), options);
}

std::string absolute_path(const std::string& path) {
  if (path.empty()) fail<ArgumentError>("the path is empty");
  if (path.find('\0') != std::string::npos) fail<ArgumentError>("a path holds a NUL character");
  std::string result = path.starts_with("file://") ? path.substr(7) : path;
  const size_t scheme_end = result.find("://");
  const bool local = scheme_end == std::string::npos || result.front() == '/';
  result = local ? absolute_local_path(result) : s3_path(result, scheme_end);
  while (result.size() > 1 && result.back() == '/') result.pop_back();
  return result;
}

}  // namespace headrace::storage
