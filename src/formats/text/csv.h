#pragma once

#include "formats/text/text_format.h"
#include "headrace/read_options.h"

namespace headrace::formats {

/// Throws ArgumentError for options that no file can have.
TextFormatPtr csv_format(const CsvOptions& options);

}  // namespace headrace::formats
