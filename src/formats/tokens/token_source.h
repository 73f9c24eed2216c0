#pragma once

#include <optional>

#include "formats/source.h"
#include "headrace/token_options.h"
#include "storage/cache/indexes.h"

namespace headrace::formats {

struct OpenedTokens {
  SourcePtr source;
  std::optional<TokenCounts> counts;  ///< Set if the rows have one length.
};

/// Opens what `find_token_files` gives, as the column "input_ids".
OpenedTokens open_tokens(storage::FileSet files, const TokenOptions& options,
                         storage::Indexes& indexes, bool warns);

}  // namespace headrace::formats
