#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "headrace/fields.h"
#include "headrace/schema.h"
#include "headrace/storage_options.h"

namespace headrace {

struct TokenOptions {
  /// How the tokens are stored. A file with a header or an index needs none, and must agree with
  /// it.
  std::optional<DType> dtype;

  /// Cuts each file into rows of so many tokens. Without it, a row is a document.
  std::optional<int64_t> length;
  int64_t overlap = 0;  ///< How many of a row's last tokens the next row starts with.

  std::optional<int64_t> separator;  ///< The token that ends each document, and stays in it.
  StorageOptions storage;
};
HEADRACE_FIELDS(TokenOptions, dtype, length, overlap, separator, storage)

enum class PackMethod : uint8_t {
  kJoin,     ///< Puts the documents end to end, and cuts them wherever a pack is full.
  kBestFit,  ///< Keeps each document whole, and pads what is left of each pack.
};

/// What `PackMethod::kBestFit` does with a document that is longer than a pack.
enum class TooLong : uint8_t { kError, kSplit, kTruncate };

/// The column of tokens is "input_ids", or else the first one that is not "labels".
struct PackOptions {
  PackMethod method = PackMethod::kJoin;
  std::optional<TooLong> too_long;  ///< By default kError for kBestFit. kJoin always splits.

  /// The token to add after each document. "labels" gets it too, unless the label before it is
  /// masked. Any other column needs a value in `separators`.
  std::optional<int64_t> separator;
  std::map<std::string, double> separators;

  /// The token for padding. "labels" is padded with -100, and any other column with 0, unless it
  /// has a value in `pads`.
  int64_t pad = 0;
  std::map<std::string, double> pads;
};
HEADRACE_FIELDS(PackOptions, method, too_long, separator, separators, pad, pads)

/// What became of the tokens when they were put in rows of one length.
struct TokenCounts {
  int64_t rows = 0;
  int64_t tokens = 0;  ///< Those in the rows, with separators, and each counted once.
  int64_t padding = 0;
  int64_t dropped_tokens = 0;  ///< The ends of truncated documents, or the tails of token files.
  int64_t documents = 0;
  int64_t split_documents = 0;
  int64_t truncated_documents = 0;
};
HEADRACE_FIELDS(TokenCounts, rows, tokens, padding, dropped_tokens, documents, split_documents,
                truncated_documents)

}  // namespace headrace
