#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/column/cells.h"
#include "core/fail.h"
#include "core/lower_case.h"
#include "formats/io/brace_pattern.h"
#include "formats/io/byte_stream.h"
#include "headrace/inspect.h"

namespace headrace {
namespace {

constexpr std::array<std::string_view, 5> kFormats = {"parquet", "images", "mds", "webdataset",
                                                      "idx"};

std::optional<Format> by_name(const storage::FileInfo& file) {
  const std::string name = lower_case(file.path);
  const auto ends = [&](auto... endings) { return (name.ends_with(endings) || ...); };
  if (ends(".tar", ".tgz", ".tar.gz", ".tar.zst", ".tar.bz2")) return Format::kWebDataset;
  if (ends(".mds") || name.find(".mds.") != std::string::npos) return Format::kMds;
  if (ends(".parquet")) return Format::kParquet;
  if (ends(".jpg", ".jpeg", ".png", ".webp")) return Format::kImages;
  return std::nullopt;
}

std::optional<Format> by_content(const storage::FileSet& files, size_t index) {
  formats::ByteStream stream(files.open(index), files.files[index]);
  const std::string_view start = text_of(stream.view_at_most(512));
  if (start.starts_with("PAR1")) return Format::kParquet;
  if (start.size() == 512 && start.substr(257, 5) == "ustar") return Format::kWebDataset;
  if (files.files[index].path.ends_with("/index.json")) return Format::kMds;
  const bool idx =
      start.size() > 4 && start[0] == 0 && start[1] == 0 && start[2] >= 8 && start[2] <= 14;
  return idx ? std::optional(Format::kIdx) : std::nullopt;
}

}  // namespace

std::string_view name_of(Format format) {
  return kFormats.at(static_cast<size_t>(format));
}

Format parse_format(std::string_view name) {
  const auto* const found = std::ranges::find(kFormats, name);
  if (found == kFormats.end())
    fail<ArgumentError>("unknown format '{}'; use one of {}", name, fmt::join(kFormats, ", "));
  return static_cast<Format>(found - kFormats.begin());
}

Format detect_format(const std::string& path, const StorageOptions& storage) {
  const storage::FileSet files =
      storage::find_files({formats::expand_braces(storage::absolute_path(path)).front()}, storage);
  std::array<int64_t, kFormats.size()> bytes{};
  for (const storage::FileInfo& file : files.files) {
    if (const auto format = by_name(file)) bytes.at(static_cast<size_t>(*format)) += file.size + 1;
  }
  // Shards come with tables of their metadata, and tables with previews.
  if (const auto* most = std::ranges::max_element(bytes); *most > 0)
    return static_cast<Format>(most - bytes.begin());
  for (size_t i = 0; i < std::min<size_t>(files.files.size(), 16); ++i) {
    if (const auto format = by_content(files, i)) return *format;
  }
  fail<DataError>("cannot tell what '{}' holds; it is none of {}", path, fmt::join(kFormats, ", "));
}

}  // namespace headrace
