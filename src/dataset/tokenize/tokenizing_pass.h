#pragma once

#include <cstdint>
#include <optional>

#include "dataset/executor.h"
#include "dataset/tokenize/token_store.h"

namespace headrace::dataset {

struct TokenizingPass {
  const formats::Source& source;
  Executor executor;  ///< Its outputs are the two lists of a tokenizer's program.

  /// By default the ranks of a host that run the same pass have one for each CPU between them.
  std::optional<int64_t> processes;

  bool in_process = false;  ///< Whether a thread of this process runs the tokenizer instead.
  bool computable = true;   ///< False if the tokenizer could not come to this process.
};

/// Opens the pieces that the host cache has, and makes the others. Processes that do so at the same
/// time divide the pieces, and return together once the last one is finished.
TokenStore open_token_store(const TokenizingPass& pass);

}  // namespace headrace::dataset
