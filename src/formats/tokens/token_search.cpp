#include "formats/tokens/token_search.h"

#include <algorithm>
#include <filesystem>

#include "core/fail.h"
#include "formats/io/brace_pattern.h"
#include "formats/io/data_files.h"
#include "formats/passed_over.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

bool has_token_ending(const std::string& path) {
  return path.ends_with(".bin") || path.ends_with(".npy") || path.ends_with(".idx");
}

/// Megatron names a dataset by the path of its two files without their endings.
void complete_prefixes(const storage::FileSystem& system, std::vector<std::string>& paths) {
  std::vector<size_t> places;
  std::vector<std::string> names;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (has_token_ending(paths[i]) || paths[i].find_first_of("*?") != std::string::npos) continue;
    places.push_back(i);
    names.push_back(paths[i] + ".idx");
  }
  const auto found = storage::stat_files(system, names, /*guessed=*/true);
  for (size_t i = 0; i < names.size(); ++i) {
    if (found[i] && !storage::stat_guess(system, paths[places[i]])) paths[places[i]] = names[i];
  }
}

/// Any bytes can be read as tokens, so only its name shows that a file in a folder holds none.
std::vector<storage::FileInfo> without_other_files(const storage::FileSet& found,
                                                   const std::vector<std::string>& sorted_paths) {
  const auto named = [&](const storage::FileInfo& file) {
    return std::ranges::binary_search(sorted_paths, file.path);
  };
  if (std::ranges::any_of(found.files, has_token_ending, &storage::FileInfo::path)) {
    std::vector<storage::FileInfo> taken;
    PassedOver doubtful;
    for (const storage::FileInfo& file : found.files) {
      if (named(file) || has_token_ending(file.path)) {
        taken.push_back(file);
      } else if (has_token_ending(std::filesystem::path(file.path).stem())) {
        doubtful.add(file.path);
      }
    }
    if (doubtful.count > 0) {
      warn(fmt::format(
          "{} will not be read, since the other files end in .bin or .npy. To read a file, list it "
          "in paths",
          doubtful.names()));
    }
    return taken;
  }
  std::vector<storage::FileInfo> taken =
      without_notes(found, sorted_paths, [](std::string_view /*start*/) { return false; }).files;
  const auto ending = [](const storage::FileInfo& file) {
    std::string text = std::filesystem::path(file.path).extension();
    std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
    return text;
  };
  const auto first = std::ranges::find_if_not(taken, named);
  const auto other = std::find_if(first, taken.end(), [&](const storage::FileInfo& file) {
    return !named(file) && ending(file) != ending(*first);
  });
  if (other != taken.end()) {
    fail<ArgumentError>(
        "'{}' and '{}' have different endings, and neither is .bin or .npy; give a glob that "
        "matches only the files of tokens",
        first->path, other->path);
  }
  return taken;
}

}  // namespace

std::string partner_name(const std::string& path) {
  if (!path.ends_with(".bin") && !path.ends_with(".idx")) return {};
  return path.substr(0, path.size() - 3) + (path.ends_with(".bin") ? "idx" : "bin");
}

storage::FileSet find_token_files(const std::vector<std::string>& patterns,
                                  const StorageOptions& storage) {
  std::vector<std::string> paths = expand_all_braces(patterns);
  const auto system = storage::file_system_for_all(paths, storage);
  complete_prefixes(*system, paths);
  std::ranges::sort(paths);
  std::vector<storage::FileInfo> files =
      without_other_files(storage::find_files(paths, storage), paths);
  std::vector<std::string> partners;
  for (const storage::FileInfo& file : files) {
    std::string name = partner_name(file.path);
    if (!name.empty() && !std::ranges::binary_search(files, name, {}, &storage::FileInfo::path))
      partners.push_back(std::move(name));
  }
  const auto found = storage::stat_files(*system, partners, /*guessed=*/true);
  for (size_t i = 0; i < partners.size(); ++i) {
    if (const auto& partner = found[i]; partner && !partner->folder) {
      files.push_back(*partner);
    } else if (partners[i].ends_with(".bin")) {
      fail<NotFoundError>("'{}' does not exist, and '{}' is only its index", partners[i],
                          partner_name(partners[i]));
    }
  }
  std::ranges::sort(files, {}, &storage::FileInfo::path);
  return {system, std::move(files)};
}

}  // namespace headrace::formats
