#pragma once

#include <memory>
#include <vector>

#include "dataset/plan.h"

namespace headrace::dataset {

/// What messages call the reader and its datasets.
struct JoinNames {
  std::string_view verb;
  std::vector<std::string> parts;  ///< Without them, the datasets go by their numbers.

  [[nodiscard]] std::string of(size_t part) const {
    return parts.empty() ? std::to_string(part) : parts[part];
  }
};

struct ConcatColumns {
  /// For each part, the nodes that are the columns of the joined source.
  std::vector<std::vector<NodePtr>> of_parts;

  /// The dataset's columns, as nodes over the joined source.
  std::vector<NodePtr> joined;
};

/// Matches the parts' columns by name, and widens their types. What a part does after the shuffle,
/// such as decoding, still happens there. Throws ArgumentError if the columns do not go together.
/// With `warns`, it warns of columns that may not.
ConcatColumns concat_columns(const std::vector<std::shared_ptr<const Plan>>& parts,
                             const JoinNames& names, bool warns);

}  // namespace headrace::dataset
