#include "formats/io/data_files.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>

#include "core/arithmetic.h"
#include "core/lower_case.h"

namespace headrace::formats {
namespace {

/// Returns the ending or the name by which `file` looks like a note, or else an empty string.
std::string note_kind(const storage::FileInfo& file) {
  constexpr std::array kEndings = {".md",  ".rst", ".html", ".pdf", ".yaml", ".yml",   ".toml",
                                   ".cff", ".log", ".py",   ".sh",  ".sql",  ".ipynb", ".png",
                                   ".jpg", ".svg", ".crc",  ".md5", ".lock", ".sha256"};
  constexpr std::array kNames = {"readme", "license", "licence", "notice", "citation", "thumbs.db"};
  const std::filesystem::path name = lower_case(file.path.substr(file.path.rfind('/') + 1));
  std::string ending = name.extension();
  // A large file of these two kinds is more likely to hold rows in another format.
  if (ending == ".txt" || ending == ".json") return file.size <= 4 * kMiB ? ending : "";
  if (std::ranges::count(kEndings, ending) > 0) return ending;
  return std::ranges::count(kNames, name.string()) > 0 ? name.string() : "";
}

}  // namespace

storage::FileSet without_notes(const storage::FileSet& files, const std::vector<std::string>& paths,
                               bool (*starts_as_data)(std::string_view start)) {
  constexpr int kSamples = 16;
  const std::set<std::string_view> named(paths.begin(), paths.end());
  // If one file of a kind is data, the others are too, though they may be damaged.
  std::set<std::string> data_kinds = {""};
  std::map<std::string, int> sampled;
  for (size_t i = 0; i < files.files.size(); ++i) {
    const std::string kind = note_kind(files.files[i]);
    if (data_kinds.contains(kind) || files.files[i].size == 0) continue;
    if (++sampled[kind] > kSamples && files.file_system->remote()) continue;
    std::string start(std::min<int64_t>(files.files[i].size, 8), '\0');
    files.open(i)->read(0, std::as_writable_bytes(std::span(start)));
    if (starts_as_data(start)) data_kinds.insert(kind);
  }
  std::vector<storage::FileInfo> kept;
  std::ranges::copy_if(files.files, std::back_inserter(kept), [&](const storage::FileInfo& file) {
    return data_kinds.contains(note_kind(file)) || named.contains(file.path);
  });
  // With nothing but notes, the reader says what the first of them is not.
  return kept.empty() ? files : storage::FileSet(files.file_system, std::move(kept));
}

}  // namespace headrace::formats
