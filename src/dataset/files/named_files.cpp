#include "dataset/files/named_files.h"

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>

#include "core/fail.h"
#include "core/limits.h"
#include "core/percent_encoding.h"
#include "headrace/byte_size.h"
#include "headrace/printable.h"
#include "storage/remote/failure.h"
#include "storage/web/address.h"

namespace headrace::dataset {
namespace {

std::string with_closing_slash(std::string folder) {
  if (!folder.ends_with('/')) folder += '/';
  return folder;
}

/// Removes ".", ".." and doubled slashes. It leaves an address's scheme as it is.
std::string without_dots(std::string_view path) {
  const size_t scheme = path.find("://") == std::string_view::npos ? 0 : path.find("://") + 3;
  const std::string_view rest = path.substr(scheme);
  if (!rest.starts_with('.') && rest.find("/.") == std::string_view::npos &&
      rest.find("//") == std::string_view::npos) {
    return std::string(path);
  }
  return std::string(path.substr(0, scheme)) +
         std::filesystem::path(rest).lexically_normal().string();
}

std::string shown(std::string_view path) {
  return printable(storage::without_query(path));
}

bool is_absolute_name(std::string_view name) {
  return name.starts_with('/') || name.starts_with("~/") ||
         name.find("://") != std::string_view::npos;
}

/// Returns a common ending with which `path` exists, or nothing.
std::string_view lacking_ending(const storage::FileSystem& system, const std::string& path) {
  constexpr std::array kEndings = {".jpg", ".jpeg", ".JPEG", ".png", ".webp", ".tif", ".dcm",
                                   ".wav", ".flac", ".mp3",  ".ogg", ".mp4",  ".npy", ".txt"};
  for (const char* ending : kEndings) {
    if (system.stat(path + ending)) return ending;
  }
  return {};
}

}  // namespace

std::string origin_of(std::string_view path) {
  return storage::is_web_path(path) ? storage::Url::parse(path).value_or(storage::Url{}).origin
                                    : "";
}

NamedFiles::NamedFiles(std::string folder, bool confines, StorageOptions storage)
    : folder_(with_closing_slash(std::move(folder))),
      storage_(std::move(storage)),
      local_(storage::file_system_for("/")) {
  if (!confines) return;
  spellings_ = {folder_, without_dots(folder_)};
  if (is_remote_path(folder_)) return;
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(folder_, error);
  if (!error) spellings_.push_back(with_closing_slash(real.string()));
}

std::string NamedFiles::path_of(std::string_view name) const {
  if (is_absolute_name(name)) return storage::absolute_path(std::string(name));
  const std::string plain = spellings_.empty() ? std::string(name) : without_dots(name);
  // Below a URL too, a relative name is a file's name, and no URL itself.
  return folder_ + (storage::is_web_path(folder_) ? percent_encoded(plain, "/") : plain);
}

bool NamedFiles::holds(const std::string& path) const {
  return std::ranges::any_of(spellings_, [&](const std::string& folder) {
    if (!path.starts_with(folder)) return false;
    std::string below = path.substr(folder.size());
    if (storage::is_web_path(path)) below = percent_decoded(below.substr(0, below.find('?')));
    return ("/" + below + "/").find("/../") == std::string::npos;
  });
}

NamedFiles::Found NamedFiles::resolve(std::string_view name) const {
  constexpr size_t kMaxNameBytes = 4095;
  if (name.empty()) return {.trouble = "the name is empty"};
  if (name.size() > kMaxNameBytes || name.find('\0') != std::string_view::npos)
    return {.trouble = "it holds no file's name: it is too long, or has a NUL character"};
  std::string path;
  try {
    path = path_of(name);
  } catch (const ArgumentError& error) {
    return {.trouble = error.what()};
  }
  if (!spellings_.empty() && !holds(path)) {
    path = without_dots(path);
    if (!is_absolute_name(name) || !holds(path)) {
      return {.trouble = fmt::format(
                  "'{}' lies outside root '{}'. If the names can be trusted, leave root out; "
                  "relative names then start from the current folder",
                  shown(name), folder_)};
    }
  }
  while (!storage::is_web_path(path) && path.size() > 1 && path.ends_with('/')) path.pop_back();
  return {{.path = std::move(path)}};
}

NamedFiles::Found NamedFiles::find(std::string_view name) const {
  Found found = resolve(name);
  if (!found.trouble.empty()) return found;
  const std::string& path = found.file.path;
  std::optional<storage::FileInfo> info;
  try {
    info = system_for(path).stat(path);
  } catch (const storage::DeadLinkError& error) {
    // Below a root, all names share the server, so the fault is not this row's.
    if (!spellings_.empty()) throw;
    if (error.host_failed && std::ranges::count(live_hosts_, origin_of(path)) > 0) throw;
    found.trouble = error.what();
    return found;
  }
  if (!info) {
    found.trouble = fmt::format("'{}' does not exist{}", shown(path),  //
                                hint_for_missing(name, path));
  } else if (info->folder) {
    found.trouble = fmt::format("'{}' is a {}", shown(path),
                                storage::is_web_path(path) ? "web page" : "folder");
  } else if (info->size > kMaxRowBytes) {
    found.trouble = fmt::format("'{}' has {}, over the limit of {} for a row", shown(path),
                                format_bytes(info->size), format_bytes(kMaxRowBytes));
  } else {
    found.file = std::move(*info);
  }
  return found;
}

/// Only local storage is asked, since a table may name many files that are missing.
std::string NamedFiles::hint_for_missing(std::string_view name, const std::string& path) const {
  if (storage::is_web_path(name)) return {};
  const bool local = !is_remote_path(path);
  if (const std::string_view ending = local ? lacking_ending(*local_, path) : ""; !ending.empty())
    return fmt::format(", but it does with '{}'; add that ending to the names with map()", ending);
  if (local && name.size() - (name.rfind('/') + 1) > NAME_MAX)
    return "; the name is too long for a file";
  if (name.find('\\') != std::string_view::npos)
    return "; the name has backslashes, so replace them by '/' with map()";
  if (name.starts_with(' ') || name.ends_with(' '))
    return "; the name starts or ends with a space, so strip that with map()";
  if (name.find('.', name.rfind('/') + 1) == std::string_view::npos)
    return "; if the files have an ending, add it to the names with map()";
  if (is_absolute_name(name)) return {};
  if (spellings_.empty()) return "; pass root=, the folder from which the names start";
  const std::string_view top = name.substr(0, name.find('/') + 1);
  if (!top.empty() && folder_.ends_with("/" + std::string(top)))
    return fmt::format("; the names hold '{}' already, so give the folder above it as root", top);
  return fmt::format("; the names start from root '{}'", folder_);
}

Buffer NamedFiles::read(const storage::FileInfo& file, const BufferPool& pool) const {
  Buffer bytes = pool.allocate(file.size);
  system_for(file.path).open(file)->read(0, bytes.as<std::byte>());
  return bytes;
}

/// A token or an endpoint would go to whichever store a row names. URLs take neither, and beside
/// S3's keys both are S3's.
void NamedFiles::refuse_second_store(const std::string& path, const Systems& in_use) const {
  const storage::Store* store = storage::store_of(path);
  if (in_use.contains(store) || storage::is_web_path(path) || !storage_.access_key.empty() ||
      (storage_.session_token.empty() && storage_.endpoint.empty())) {
    return;
  }
  if (in_use.size() == in_use.count(storage::store_of("https://"))) return;
  fail<ArgumentError>(
      "the rows name files in several stores, such as '{}', so 'token' and 'endpoint' in "
      "storage_options are ambiguous; give each store's settings in its own variables",
      shown(path));
}

const storage::FileSystem& NamedFiles::system_for(const std::string& path) const {
  if (!is_remote_path(path)) return *local_;
  return *remote_.with([&](auto& by_store) {
    refuse_second_store(path, by_store);
    auto& remote = by_store[storage::store_of(path)];
    if (!remote) remote = storage::file_system_for(path, storage_);
    return remote.get();
  });
}

}  // namespace headrace::dataset
