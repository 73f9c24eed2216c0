#pragma once

#include "formats/text/text_format.h"
#include "headrace/read_options.h"

namespace headrace::formats {

/// Throws ArgumentError for options that no file can have. With `warns`, it says so when a few
/// words turn a column of numbers into text.
TextFormatPtr csv_format(const CsvOptions& options, bool warns);

}  // namespace headrace::formats
