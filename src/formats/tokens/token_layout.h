#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "headrace/schema.h"
#include "storage/cache/indexes.h"

namespace headrace::formats {

/// Where and how one file holds its tokens.
struct TokenLayout {
  int64_t file = 0;                   ///< Its place in the `FileSet`.
  std::optional<int64_t> index_file;  ///< The place of its Megatron index.
  DType dtype = DType::kUInt16;
  int64_t header_bytes = 0;
  int64_t tokens = 0;
  std::optional<int64_t> row_tokens;  ///< The second extent of a 2-D array.

  /// Whether its first tokens look like the halves of wider numbers. No header has given the dtype.
  bool looks_wider = false;
  bool looks_narrower = false;  ///< Whether the first tokens are far above any vocabulary.
};
HEADRACE_FIELDS(TokenLayout, file, index_file, dtype, header_bytes, tokens, row_tokens, looks_wider,
                looks_narrower)

/// Reads the header or index of each file, and leaves out the files that have no tokens.
std::vector<TokenLayout> token_layouts(const storage::FileSet& files, std::optional<DType> dtype,
                                       storage::Indexes& indexes);

}  // namespace headrace::formats
