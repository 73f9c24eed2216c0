#pragma once

#include <string>

#include "formats/values/column_builder.h"

namespace headrace::formats {

/// Whether the field's type must be read from its first tar member, because the file extension does
/// not give it.
bool needs_first_member(const std::string& field);

/// Returns the field, without its name, for tar members called "<key>.<field>".
Field member_field(const std::string& field, Cell first_member, bool one_size);

void put_member(const std::string& field, Cell member, ColumnBuilder& builder);

}  // namespace headrace::formats
