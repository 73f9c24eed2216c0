#include "storage/hub/path.h"

#include <algorithm>

#include "core/fail.h"
#include "core/percent_encoding.h"

namespace headrace::storage {
namespace {

constexpr std::string_view kHubDatasets = "hf://datasets/";

/// Returns the length of the first `count` parts of a path.
size_t length_of_parts(std::string_view path, int count) {
  size_t end = std::min(path.find('/'), path.size());
  while (--count > 0) end = std::min(path.find('/', end + 1), path.size());
  return end;
}

}  // namespace

HubPath::HubPath(std::string_view path) {
  if (!path.starts_with(kHubDatasets)) {
    fail<ArgumentError>(
        "a path on the Hugging Face Hub must start with 'hf://datasets/owner/name'. For a file of "
        "a model or a space, give its https:// download link");
  }
  std::string_view rest = path.substr(kHubDatasets.size());
  repository = rest.substr(0, std::min(length_of_parts(rest, 2), rest.find('@')));
  if (percent_encoded(repository, "/") != repository || repository.starts_with('/') ||
      repository.ends_with('/') || repository.find('/') == std::string::npos) {
    fail<ArgumentError>(
        "a path on the Hugging Face Hub must start with 'hf://datasets/owner/name', without "
        "wildcards or a token. A token goes in storage_options or HF_TOKEN");
  }
  rest.remove_prefix(repository.size());
  if (rest.starts_with('@')) {
    // Only these revisions may have their slashes unescaped.
    const bool special = rest.starts_with("@refs/convert/") || rest.starts_with("@refs/pr/");
    const size_t end = length_of_parts(rest, special ? 3 : 1);
    revision = percent_decoded(rest.substr(1, end - 1));
    if (revision.empty()) fail<ArgumentError>("'{}' has no revision after its '@'", path);
    if (revision == "~parquet") revision = "refs/convert/parquet";
    rest.remove_prefix(end);
  }
  top = path.substr(0, path.size() - rest.size());
  file = rest.substr(std::min(rest.find_first_not_of('/'), rest.size()));
}

std::string HubPath::at(std::string_view commit) const {
  return fmt::format("{}{}@{}{}{}", kHubDatasets, repository, commit, file.empty() ? "" : "/",
                     file);
}

bool is_commit(std::string_view revision) {
  return revision.size() == 40 &&
         revision.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace headrace::storage
