#pragma once

#include <string>

#include "formats/text/text_format.h"
#include "headrace/read_options.h"

namespace headrace::formats {

/// Finds a CSV file's separator, reads its header, and sets the reader's framing. Throws a
/// DataError that names the option to give if either is ambiguous.
TextLayout read_csv_header(RecordReader& reader, const CsvOptions& options);

/// Throws DataError if the header's cells look like the values below them.
void check_header_is_no_row(const TextLayout& layout, const std::string& path,
                            const TextSurvey& survey, CellParser cells);

}  // namespace headrace::formats
