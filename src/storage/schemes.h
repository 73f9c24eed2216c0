#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/storage_options.h"
#include "storage/file_system.h"

namespace headrace::storage {

/// One kind of remote store.
struct Store {
  /// Paths keep the first `kept_schemes` of these. The others are synonyms of the first.
  std::vector<std::string_view> schemes;
  size_t kept_schemes = 1;
  std::string_view example;
  bool writable = false;
  std::vector<std::string_view> variables;  ///< Those that workers on other machines need.

  /// Throws an ArgumentError for a malformed path. It quotes nothing that may be a secret.
  void (*check)(std::string_view path);

  /// See `StorageOptions::resolved`. It may be null.
  StorageOptions (*resolve)(StorageOptions options);

  /// See `pin_paths`. It may be null.
  void (*pin)(std::vector<std::string>& paths, StorageOptions& options);

  /// The file system tries each call once.
  std::shared_ptr<const FileSystem> (*open)(const StorageOptions& options);
};

/// Returns the store of an absolute path, or null for a local one.
const Store* store_of(std::string_view path);

/// Returns an address with its scheme in the usual spelling. Throws an ArgumentError if no store
/// takes it.
std::string checked_address(std::string address);

/// Throws an ArgumentError for an address that has lost a slash, as "s3:/bucket" has.
void refuse_mangled_address(std::string_view path);

/// Throws an ArgumentError if a time limit is out of range.
void check_times(const StorageOptions& options);

}  // namespace headrace::storage
