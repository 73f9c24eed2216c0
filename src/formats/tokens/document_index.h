#pragma once

#include <optional>
#include <span>

#include "formats/tokens/token_files.h"

namespace headrace::formats {

/// Where the documents of token files end: after each `separator`, or else as their Megatron
/// indexes say.
class DocumentIndex {
 public:
  DocumentIndex(const TokenFiles& files, std::optional<int64_t> separator,
                storage::Indexes& indexes);

  /// Returns the number of tokens up to the end of each document of a file.
  [[nodiscard]] std::span<const int64_t> ends(size_t file) const {
    const auto numbers = bytes_.as<const int64_t>();
    return numbers.subspan(numbers[file], numbers[file + 1] - numbers[file]);
  }

 private:
  /// The place of each file's first end, and of the last file's last. The ends follow.
  Buffer bytes_;
};

}  // namespace headrace::formats
