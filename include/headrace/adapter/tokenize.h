#pragma once

#include <optional>
#include <string>

#include "headrace/dataset.h"
#include "headrace/map.h"

namespace headrace {

struct TokenizeOptions {
  std::string column;              ///< Of texts or chats. A struct's name means all its fields.
  std::string into = "input_ids";  ///< The column of ids that replaces it.
  bool labels = false;             ///< Whether a column "labels" follows that one.

  /// Stands for the tokenizer and its options in the host cache. Without it, the ids serve only
  /// this dataset and its pickled copies.
  std::optional<std::string> version;
};
HEADRACE_FIELDS(TokenizeOptions, column, into, labels, version)

/// Tokenizes all rows now, unless the host cache has them.
///
/// The program gets the column with its nulls, and gives two lists of uint32 for each row: the ids,
/// and the begin and end of each span of tokens that has labels, in ascending order.
Dataset tokenize(const Dataset& dataset, const MapProgram& program, const TokenizeOptions& options);

}  // namespace headrace
