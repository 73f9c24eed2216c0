#include "formats/io/split_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <set>
#include <string_view>

#include "core/lower_case.h"
#include "headrace/printable.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

enum class Split : uint8_t { kUnknown, kTraining, kHeldOut };

/// Goes by the first word that names a split.
Split split_named_by(std::string_view relative_path, bool has_partitions = false) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
  const std::string text = lower_case(std::string(relative_path));
  for (size_t begin = text.find_first_of(kLetters); begin != std::string::npos;) {
    size_t end = text.find_first_not_of(kLetters, begin);
    const std::string_view word = std::string_view(text).substr(begin, end - begin);
    if (has_partitions && end != std::string::npos && text[end] == '=') {
      end = text.find('/', end);
    } else if (std::ranges::count(kTrainingWords, word) > 0) {
      return Split::kTraining;
    } else if (std::ranges::count(kHeldOutWords, word) > 0) {
      return Split::kHeldOut;
    }
    begin = text.find_first_of(kLetters, end);
  }
  return Split::kUnknown;
}

/// Returns the folders, with a closing slash, in which `paths` search without choosing a split.
std::set<std::string> searched_folders(const std::vector<std::string>& paths) {
  std::set<std::string> folders;
  for (const std::string& path : paths) {
    const size_t wildcard = path.find_first_of("*?[{");
    if (wildcard == std::string::npos) {
      folders.insert(path.ends_with('/') ? path : path + '/');
    } else if (const size_t end = path.rfind('/', wildcard) + 1;
               split_named_by(path.substr(end)) == Split::kUnknown) {
      folders.insert(path.substr(0, end));
    }
  }
  return folders;
}

}  // namespace

void warn_of_joined_splits(const storage::FileSet& files, const std::vector<std::string>& paths,
                           bool has_partitions) {
  const std::set<std::string_view> listed(paths.begin(), paths.end());
  std::vector<std::string_view> names;
  for (const storage::FileInfo& file : files.files) {
    if (!listed.contains(file.path)) names.emplace_back(file.path);
  }
  std::ranges::sort(names);
  for (const std::string& folder : searched_folders(paths)) {
    // A folder above all the files, such as "train_test_split", does not tell them apart.
    const size_t shared = std::max(folder.size(), files.root.size());
    std::map<Split, std::string_view> first;
    for (auto name = std::ranges::lower_bound(names, std::string_view(folder));
         name != names.end() && name->starts_with(folder); ++name) {
      first.try_emplace(split_named_by(name->substr(shared), has_partitions),
                        name->substr(folder.size()));
    }
    if (first.contains(Split::kTraining) && first.contains(Split::kHeldOut)) {
      warn(fmt::format(
          "the dataset joins '{}' and '{}' of '{}', which look like training data and held-out "
          "data. Give a path or a glob for one split; to join splits, list one for each",
          printable(first[Split::kTraining]), printable(first[Split::kHeldOut]),
          printable(folder)));
      return;
    }
  }
}

}  // namespace headrace::formats
