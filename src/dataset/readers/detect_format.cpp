#include "dataset/readers/detect_format.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/lower_case.h"
#include "dataset/logical/op_table.h"
#include "dataset/readers/file_reader.h"
#include "formats/io/brace_pattern.h"
#include "formats/io/byte_stream.h"
#include "formats/lake/detection.h"
#include "storage/web/address.h"

namespace headrace::dataset {
namespace {

/// They are sorted by their numbers.
const std::vector<FileFormat>& file_formats() {
  static const std::vector<FileFormat> formats = [] {
    std::vector<FileFormat> all;
    for (const OpType& type : reader_types()) {
      if (type.format != nullptr) all.push_back(type.format());
    }
    std::ranges::sort(all, {}, &FileFormat::format);
    return all;
  }();
  return formats;
}

const FileFormat& entry_of(Format format) {
  const auto found = std::ranges::find(file_formats(), format, &FileFormat::format);
  if (found == file_formats().end())
    fail<ArgumentError>("no format has the number {}", static_cast<int>(format));
  return *found;
}

std::string listed_formats() {
  return fmt::to_string(fmt::join(format_names(), ", "));
}

/// Shards come with tables of their metadata, and tables with previews, so the most bytes decide.
std::optional<Format> format_by_endings(const storage::FileSet& files) {
  std::optional<Format> best;
  int64_t most = 0;
  for (const FileFormat& format : file_formats()) {
    int64_t bytes = 0;
    for (const storage::FileInfo& file : files.files) {
      const auto ends = [name = lower_case(file.path)](std::string_view ending) {
        return name.ends_with(ending);
      };
      // An MDS index is no JSON table.
      const bool mds_index = file.path.ends_with("/index.json");
      if (mds_index ? format.format == Format::kMds : std::ranges::any_of(format.endings, ends))
        bytes += file.size + 1;
    }
    if (bytes > most) best = format.format;
    most = std::max(most, bytes);
  }
  return best;
}

std::optional<Format> format_by_content(const storage::FileSet& files) {
  for (size_t i = 0; i < std::min<size_t>(files.files.size(), 16); ++i) {
    formats::ByteStream stream(files.open(i), files.files[i]);
    const std::string_view start = text_of(stream.view_at_most(512));
    for (const FileFormat& format : file_formats()) {
      if (format.recognizes(files.files[i].path, start)) return format.format;
    }
  }
  return std::nullopt;
}

}  // namespace

void refuse_other_format(const storage::FileSet& files, Format expected) {
  const auto names_expected = [&](const storage::FileInfo& file) {
    const std::string name = lower_case(file.path.substr(file.path.rfind('/') + 1));
    return std::ranges::any_of(entry_of(expected).endings, [&](const std::string& ending) {
      return name.find(ending) != std::string::npos;
    });
  };
  if (std::ranges::any_of(files.files, names_expected)) return;
  const std::optional<Format> by_content = format_by_content(files);
  const std::optional<Format> by_endings = format_by_endings(files);
  const std::optional<Format> found = by_endings ? by_endings : by_content;
  if (!found || by_content == expected) return;
  fail<DataError>("'{0}' seems to be in the format {1}, and not {2}; read it with read_{1}()",
                  files.title(), name_of(*found), name_of(expected));
}

}  // namespace headrace::dataset

namespace headrace {

std::string_view name_of(Format format) {
  return dataset::entry_of(format).name;
}

std::vector<std::string_view> format_names() {
  std::vector<std::string_view> names;
  for (const dataset::FileFormat& format : dataset::file_formats()) names.push_back(format.name);
  return names;
}

Format parse_format(std::string_view name) {
  const auto found = std::ranges::find(dataset::file_formats(), name, &dataset::FileFormat::name);
  if (found == dataset::file_formats().end())
    fail<ArgumentError>("unknown format '{}'; use one of {}", name, dataset::listed_formats());
  return found->format;
}

Format detect_format(const std::string& path, const StorageOptions& storage) {
  std::vector<std::string> paths = {formats::expand_braces(storage::absolute_path(path)).front()};
  StorageOptions options = storage;
  storage::pin_paths(paths, options);
  const storage::FileSet files = storage::find_files(paths, options);
  formats::refuse_iceberg_metadata(files);
  if (const auto format = dataset::format_by_endings(files)) return *format;
  if (const auto format = dataset::format_by_content(files)) return *format;
  fail<DataError>("cannot tell what '{}' holds; it is none of {}", storage::without_query(path),
                  dataset::listed_formats());
}

std::optional<std::string_view> detect_lake_format(const std::string& path,
                                                   const StorageOptions& storage) {
  const std::string absolute = storage::absolute_path(path);
  return formats::lake_format_at(*storage::file_system_for(absolute, storage), absolute);
}

Dataset read_as(Format format, const std::string& path) {
  return dataset::entry_of(format).read(path);
}

}  // namespace headrace
