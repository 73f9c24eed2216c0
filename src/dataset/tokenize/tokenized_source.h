#pragma once

#include <memory>

#include "dataset/tokenize/token_store.h"
#include "formats/source.h"

namespace headrace::dataset {

/// The rows of `origin` with two more columns at the end: the ids, and the labels.
///
/// With `tokens_only`, its reader promises to ask for no other column. It then has random access,
/// whatever the origin.
formats::SourcePtr tokenized_source(formats::SourcePtr origin,
                                    std::shared_ptr<const TokenStore> tokens, bool tokens_only);

}  // namespace headrace::dataset
