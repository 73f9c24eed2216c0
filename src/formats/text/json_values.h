#pragma once

#include "formats/text/json_document.h"
#include "formats/text/text_format.h"

namespace headrace::formats {

/// Notes one value of a column.
void survey_json_value(simdjson::dom::element value, ColumnSurvey& column);

/// Adds a value of `document` to a column of a type that `parsed_type` gives, as its next row.
void put_json_value(simdjson::dom::element value, const JsonDocument& document,
                    ColumnBuilder& column);

}  // namespace headrace::formats
