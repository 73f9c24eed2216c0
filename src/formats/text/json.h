#pragma once

#include "formats/text/text_format.h"

namespace headrace::formats {

/// The format whose rows are JSON objects: one on each line, or all in one array. With `warns`, it
/// says so when a whole document is read as one row.
TextFormatPtr json_format(bool warns);

}  // namespace headrace::formats
