#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/source.h"
#include "formats/text/text_index.h"

namespace headrace::formats {

/// Opens text files. A column in `types` is read as `TextFormat::type_of` says, and may still need
/// a cast.
SourcePtr open_text(TextInput input, const std::optional<std::vector<std::string>>& columns,
                    const std::map<std::string, Field>& types, storage::Indexes& indexes);

}  // namespace headrace::formats
