#include "formats/arrow/file_search.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "core/json_depth.h"
#include "formats/io/data_files.h"

namespace headrace::formats {
namespace {

/// The files that were found in one folder, by name.
class ArrowFolder {
 public:
  ArrowFolder(const storage::FileSystem& system, std::string path)
      : system_(system), path_(std::move(path)) {}

  void add(const storage::FileInfo& file) { files_[file.path.substr(path_.size())] = file; }

  /// Returns the files that hold its rows.
  [[nodiscard]] std::vector<storage::FileInfo> data_files() const {
    if (const nlohmann::json splits = member("dataset_dict.json", "splits"); !splits.empty()) {
      fail<ArgumentError>(
          "'{0}' holds a DatasetDict with the splits {1}; read one of them, such "
          "as '{0}{2}'",
          path_, fmt::join(texts(splits), ", "), texts(splits).front());
    }
    if (const nlohmann::json listed = member("state.json", "_data_files"); listed.is_array())
      return saved_files(listed);
    const nlohmann::json splits = member("dataset_info.json", "splits");
    std::vector<storage::FileInfo> files;
    for (const auto& [name, file] : files_) {
      // In its cache, `datasets` keeps the results of maps beside the rows that it downloaded.
      const bool derived = name.starts_with("cache-") || name.starts_with("tmp");
      if (splits.is_null() || !derived) files.push_back(file);
    }
    if (splits.is_object()) require_one_split(splits);
    return files;
  }

 private:
  /// Returns null unless the folder has that file, with such a member.
  [[nodiscard]] nlohmann::json member(const std::string& name, const char* key) const {
    const auto file = files_.find(name);
    if (file == files_.end()) return {};
    const std::string text = storage::read_index_file(*system_.open(file->second), file->second);
    const nlohmann::json json = nlohmann::json::parse(nests_too_deep(text) ? "" : text, nullptr,
                                                      /*allow_exceptions=*/false);
    if (json.is_discarded())
      fail<DataError>("'{}' is not valid JSON; save the dataset again", file->second.path);
    return json.contains(key) ? json[key] : nlohmann::json();
  }

  static std::vector<std::string> texts(const nlohmann::json& values) {
    std::vector<std::string> all;
    for (const nlohmann::json& value : values)
      all.push_back(value.is_string() ? value.get<std::string>() : value.dump());
    return all;
  }

  [[nodiscard]] std::vector<storage::FileInfo> saved_files(const nlohmann::json& listed) const {
    if (!member("state.json", "_indices_data_files").empty()) {
      fail<DataError>(
          "'{}' was saved with a table of indices, by an early version of datasets; "
          "load it and save it again",
          path_);
    }
    std::vector<storage::FileInfo> files;
    for (const nlohmann::json& entry : listed) {
      const std::string name =
          texts(nlohmann::json::array({entry.contains("filename") ? entry["filename"] : entry}))
              .front();
      const auto file = files_.find(name);
      if (file == files_.end()) {
        fail<DataError>(
            "'{}state.json' lists '{}', which is not there; copy or save the dataset "
            "again",
            path_, name);
      }
      files.push_back(file->second);
    }
    return files;
  }

  /// The cache names a file "<dataset>-<split>.arrow", or "<dataset>-<split>-<i>-of-<n>.arrow".
  void require_one_split(const nlohmann::json& splits) const {
    std::vector<std::string> found;
    for (const auto& split : splits.items()) {
      const auto holds_it = [&](const auto& file) {
        return file.first.ends_with("-" + split.key() + ".arrow") ||
               file.first.find("-" + split.key() + "-") != std::string::npos;
      };
      if (std::ranges::any_of(files_, holds_it)) found.push_back(split.key());
    }
    if (found.size() < 2) return;
    fail<ArgumentError>("'{0}' holds the splits {1}; read one of them, such as '{0}*-{2}*.arrow'",
                        path_, fmt::join(found, ", "), found.front());
  }

  const storage::FileSystem& system_;
  std::string path_;  ///< With a closing slash.
  std::map<std::string, storage::FileInfo> files_;
};

}  // namespace

bool starts_as_arrow(std::string_view start) {
  return start.starts_with("ARROW1") || start.starts_with("\xff\xff\xff\xff") ||
         start.starts_with("FEA1");
}

storage::FileSet find_arrow_files(const std::vector<std::string>& paths,
                                  const StorageOptions& options) {
  const storage::FileSet found = storage::find_files(paths, options);
  std::map<std::string, ArrowFolder> folders;
  for (const storage::FileInfo& file : found.files) {
    const std::string path = file.path.substr(0, file.path.rfind('/') + 1);
    folders.try_emplace(path, *found.file_system, path).first->second.add(file);
  }
  std::vector<storage::FileInfo> files;
  for (const auto& [path, folder] : folders)
    std::ranges::copy(folder.data_files(), std::back_inserter(files));
  if (files.empty()) fail<NotFoundError>("'{}' holds no Arrow files", found.title());
  return without_notes({found.file_system, std::move(files)}, paths, starts_as_arrow);
}

}  // namespace headrace::formats
