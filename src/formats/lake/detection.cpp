#include "formats/lake/detection.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "formats/parquet/source.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

std::string_view parent_folder(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string_view last_path_part(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

/// Iceberg names them "v3.metadata.json" or "00003-<uuid>.metadata.json".
bool is_iceberg_metadata(const storage::FileInfo& file) {
  const std::string_view name = last_path_part(file.path);
  const size_t start = name.starts_with('v') ? 1 : 0;
  const size_t end = name.find_first_not_of("0123456789", start);
  return name.ends_with(".metadata.json") && parent_folder(file.path).ends_with("/metadata") &&
         end > start &&
         (start == 1 ? name[end] == '.' : name[end] == '-' && std::ranges::count(name, '-') == 5);
}

/// Whether `folder` exists and has an entry that passes `test`. It takes one request.
template <typename Test>
bool folder_holds(const storage::FileSystem& system, const std::string& folder, const Test& test) {
  try {
    return (system.remote() || system.stat(folder)) &&
           std::ranges::any_of(system.list(folder, /*recursive=*/false), test);
  } catch (const IoError&) {
    return false;  // Reading the files may be allowed where listing a folder beside them is not.
  }
}

bool is_delta_table(const storage::FileSystem& system, std::string_view folder) {
  return folder_holds(system, fmt::format("{}/_delta_log", folder),
                      [](const storage::FileInfo& entry) { return entry.path.ends_with(".json"); });
}

bool is_iceberg_table(const storage::FileSystem& system, std::string_view folder) {
  return folder_holds(system, fmt::format("{}/metadata", folder), is_iceberg_metadata);
}

/// The folders that may be the top of a table which holds some of the files.
struct TableCandidates {
  std::set<std::string_view> delta;
  std::set<std::string_view> iceberg;

  /// Delta keeps a file at the top, in partition folders, or in a folder with a random name.
  /// Iceberg keeps it below "data", and puts a UUID in its name. Where asking costs a request, only
  /// these usual places are tried.
  void add(std::string_view path, bool remote) {
    if (path.find("/_delta_log/") != std::string_view::npos) return;
    const bool may_be_iceberg = !remote || std::ranges::count(last_path_part(path), '-') >= 4;
    int depth = 0;
    for (std::string_view folder = parent_folder(path); !folder.empty() && !folder.ends_with(":/");
         folder = parent_folder(folder)) {
      const std::string_view name = last_path_part(folder);
      if (name == "data" && may_be_iceberg && !parent_folder(folder).ends_with(":/"))
        iceberg.insert(parent_folder(folder));
      if (name.find('=') == std::string_view::npos && (!remote || ++depth <= 2))
        delta.insert(folder);
    }
  }
};

void warn_of_table(std::string_view table, std::string_view kind, std::string_view reader) {
  warn(fmt::format(
      "'{0}' is {1} table. Read as plain Parquet, its files also give the rows that were deleted, "
      "overwritten or never committed. For the live rows, use headrace.{2}('{0}')",
      table, kind, reader));
}

void warn_of_tables(const storage::FileSet& files) {
  const storage::FileSystem& system = *files.file_system;
  const bool remote = system.remote();
  TableCandidates candidates;
  for (size_t i = 0; i < files.files.size(); ++i) {
    if (!remote || i == 0 || i + 1 == files.files.size())
      candidates.add(files.files[i].path, remote);
  }
  for (const std::string_view folder : candidates.delta) {
    if (is_delta_table(system, folder)) warn_of_table(folder, "a Delta", "read_delta");
  }
  for (const std::string_view folder : candidates.iceberg) {
    if (is_iceberg_table(system, folder)) warn_of_table(folder, "an Iceberg", "read_iceberg");
  }
}

storage::FileSet find_or_name_empty_table(const std::vector<std::string>& paths,
                                          const StorageOptions& options) {
  try {
    return find_parquet_files(paths, options);
  } catch (const NotFoundError&) {
    if (paths.size() > 1 || !is_delta_table(*storage::file_system_for(paths[0], options), paths[0]))
      throw;
    fail<NotFoundError>("'{0}' is a Delta table without data files; use headrace.read_delta('{0}')",
                        paths[0]);
  }
}

}  // namespace

storage::FileSet find_plain_parquet(const std::vector<std::string>& paths,
                                    const StorageOptions& options) {
  storage::FileSet files = find_or_name_empty_table(paths, options);
  refuse_iceberg_metadata(files);
  warn_of_tables(files);
  return files;
}

std::optional<std::string_view> lake_format_at(const storage::FileSystem& system,
                                               const std::string& path) {
  if (is_delta_table(system, path)) return "delta";
  if (is_iceberg_metadata({.path = path}) || is_iceberg_table(system, path)) return "iceberg";
  return std::nullopt;
}

void refuse_iceberg_metadata(const storage::FileSet& files) {
  auto found = std::ranges::find_if(files.files, is_iceberg_metadata);
  if (found == files.files.end()) {
    // JSON files may have been left out as notes, but the manifests beside them remain.
    found = std::ranges::find_if(files.files, [](const storage::FileInfo& file) {
      return file.path.ends_with(".avro") && parent_folder(file.path).ends_with("/metadata");
    });
    if (found == files.files.end() ||
        !is_iceberg_table(*files.file_system, parent_folder(parent_folder(found->path))))
      return;
  }
  fail<DataError>(
      "'{0}' is an Iceberg table, and only its metadata says which rows are live; use "
      "headrace.read_iceberg('{0}')",
      parent_folder(parent_folder(found->path)));
}

}  // namespace headrace::formats
