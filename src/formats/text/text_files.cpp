#include "formats/text/text_files.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/lower_case.h"
#include "formats/io/brace_pattern.h"
#include "formats/passed_over.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

std::string lower_file_name(const storage::FileInfo& file) {
  return lower_case(file.path.substr(file.path.rfind('/') + 1));
}

/// Whether a file describes the data beside it.
bool describes_data(const std::string& name) {
  constexpr std::array kStarts = {"readme.", "license.", "licence.", "dataset_info.",
                                  "dataset_infos."};
  return std::ranges::any_of(kStarts,
                             [&](const char* start) { return (name + ".").starts_with(start); });
}

}  // namespace

std::vector<std::string> with_compressions(const std::vector<std::string_view>& endings) {
  std::vector<std::string> all;
  for (const std::string_view ending : endings) {
    for (const char* compression : {"", ".gz", ".zst", ".zstd", ".bz2"})
      all.push_back(std::string(ending) + compression);
  }
  return all;
}

storage::FileSet find_text_files(const std::vector<std::string>& patterns,
                                 const std::vector<std::string_view>& endings,
                                 const StorageOptions& storage) {
  std::vector<std::string> paths = expand_all_braces(patterns);
  storage::FileSet found = storage::find_files(paths, storage);
  std::ranges::sort(paths);
  const std::vector<std::string> known = with_compressions(endings);
  const auto has_ending = [&](const std::string& name) {
    return std::ranges::any_of(known, [&](const std::string& one) { return name.ends_with(one); });
  };
  const auto is_data = [&](const storage::FileInfo& file) {
    const std::string name = lower_file_name(file);
    return has_ending(name) && !describes_data(name);
  };
  const bool by_ending = std::ranges::any_of(found.files, is_data);
  std::vector<storage::FileInfo> taken;
  PassedOver doubtful;
  for (const storage::FileInfo& file : found.files) {
    const std::string name = lower_file_name(file);
    const auto within = [&](std::string_view one) { return name.find(one) != std::string::npos; };
    if (std::ranges::binary_search(paths, file.path) ||
        (by_ending ? is_data(file) : !describes_data(name))) {
      taken.push_back(file);
    } else if (!describes_data(name) && (!within(".") || std::ranges::any_of(endings, within))) {
      doubtful.add(file.path);
    }
  }
  if (doubtful.count > 0) {
    warn(fmt::format(
        "{} will not be read, since the other files end in {}. To read a file, list it in paths",
        doubtful.names(), fmt::join(endings, " or ")));
  }
  return taken.empty() ? found : storage::FileSet(found.file_system, std::move(taken));
}

}  // namespace headrace::formats
