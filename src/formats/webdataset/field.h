#pragma once

#include <string>

#include "formats/values/column_builder.h"

namespace headrace::formats {

/// Whether the field's type is that of its first member, and not given by its ending alone.
bool needs_first_member(const std::string& field);

/// The column for members called "<key>.<field>", without its name.
Field member_field(const std::string& field, Cell first_member, bool one_size);

void put_member(const std::string& field, Cell member, ColumnBuilder& filler);

}  // namespace headrace::formats
