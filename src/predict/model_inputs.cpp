#include "predict/model_inputs.h"

#include <fmt/format.h>

#include <filesystem>
#include <set>
#include <string_view>
#include <vector>

namespace headrace::predict {
namespace {

using std::filesystem::path;

/// Returns the files that were read for `inputs`, of which `other` has neither path nor contents.
std::vector<path> files_only_in(const ModelInputs& inputs, const ModelInputs& other) {
  std::set<std::string_view> known = {""};
  for (const auto& [name, digest] : other) known.insert(digest);
  std::vector<path> files;
  for (const auto& [name, digest] : inputs) {
    if (name.starts_with('/') && !other.contains(name) && !known.contains(digest))
      files.emplace_back(name);
  }
  return files;
}

/// This holds for "1/model.npy" and "2/model.npy", and for "model-1.npy" and "model-2.npy".
bool play_the_same_part(const path& first, const path& second) {
  return first.filename() == second.filename() ||
         (first.parent_path() == second.parent_path() && first.extension() == second.extension());
}

}  // namespace

std::optional<std::string> changed_input(const ModelInputs& before, const ModelInputs& now) {
  for (const auto& [name, digest] : now) {
    const auto old = before.find(name);
    if (old != before.end() && !digest.empty() && !old->second.empty() && old->second != digest)
      return fmt::format("the {} '{}'", name.starts_with('/') ? "file" : "module", name);
  }
  const std::vector<path> gone = files_only_in(before, now);
  for (const path& added : files_only_in(now, before)) {
    for (const path& old : gone) {
      if (play_the_same_part(old, added))
        return fmt::format("the file '{}' (then '{}')", added.string(), old.string());
    }
  }
  return std::nullopt;
}

void add_inputs(ModelInputs& inputs, const ModelInputs& more) {
  for (const auto& [name, digest] : more) {
    if (digest.empty() || !inputs.contains(name)) inputs[name] = digest;
  }
}

}  // namespace headrace::predict
