#include "formats/webdataset/shard_files.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <span>

#include "core/lower_case.h"
#include "formats/io/brace_pattern.h"
#include "formats/passed_over.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

constexpr std::array kTarEndings = {".tar", ".tgz", ".tar.gz", ".tar.zst", ".tar.bz2"};

/// Other compressions, other spellings, and what a download leaves when it stops.
constexpr std::array kOtherTarEndings = {
    ".tar.xz",   ".txz",       ".tar.lz4",  ".tar.lz",  ".tar.lzma",       ".tar.lzo",
    ".tar.z",    ".tar.br",    ".tbz",      ".tbz2",    ".tzst",           ".tar.zstd",
    ".tar.gzip", ".tar.bzip2", ".tar.part", ".tar.tmp", ".tar.crdownload", ".tar.incomplete"};

/// Returns the path without its ending, if that is one of `endings`.
std::optional<std::string> shard_stem(const std::string& path,
                                      std::span<const char* const> endings) {
  const std::string name = lower_case(path);
  for (const std::string_view ending : endings) {
    if (name.ends_with(ending)) return path.substr(0, path.size() - ending.size());
  }
  return std::nullopt;
}

void warn_of_other_shards(const storage::FileSet& shards,
                          const std::vector<storage::FileInfo>& others) {
  std::set<std::string> stems;
  PassedOver doubled;
  for (const storage::FileInfo& shard : shards.files) {
    const std::optional<std::string> stem = shard_stem(shard.path, kTarEndings);
    if (stem && !stems.insert(*stem).second) doubled.add(shard.path);
  }
  PassedOver unread;
  for (const storage::FileInfo& file : others) {
    const std::optional<std::string> stem = shard_stem(file.path, kOtherTarEndings);
    if (stem && !stems.contains(*stem)) unread.add(file.path);
  }
  if (unread.count > 0) {
    warn(fmt::format(
        "read_webdataset passes over {}: it takes only .tar, .tgz, .tar.gz, .tar.zst and .tar.bz2. "
        "Unpack such shards to .tar, or leave them out with a glob such as '*.tar'",
        unread.names()));
  }
  if (doubled.count > 0) {
    warn(fmt::format(
        "read_webdataset reads {} beside a shard of the same name with another ending. If those "
        "are "
        "copies, their samples come twice in each epoch; choose one with a glob such as '*.tar'",
        doubled.names()));
  }
}

}  // namespace

/// Folders hold the files of other tools too, such as img2dataset's tables and statistics.
storage::FileSet find_tar_shards(const std::vector<std::string>& patterns,
                                 const StorageOptions& storage) {
  std::vector<std::string> paths = expand_all_braces(patterns);
  storage::FileSet found = storage::find_files(paths, storage);
  std::ranges::sort(paths);
  const auto is_named = [&](const storage::FileInfo& file) {
    return std::ranges::binary_search(paths, file.path);
  };
  std::vector<storage::FileInfo> shards;
  std::vector<storage::FileInfo> others;
  for (const storage::FileInfo& file : found.files)
    (is_named(file) || shard_stem(file.path, kTarEndings) ? shards : others).push_back(file);
  if (shards.empty()) return found;
  storage::FileSet chosen(found.file_system, std::move(shards));
  if (!std::ranges::all_of(found.files, is_named)) warn_of_other_shards(chosen, others);
  return chosen;
}

}  // namespace headrace::formats
