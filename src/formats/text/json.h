#pragma once

#include "formats/text/text_format.h"

namespace headrace::formats {

/// The format whose rows are JSON objects: one on each line, or all in one array.
TextFormatPtr json_format();

}  // namespace headrace::formats
