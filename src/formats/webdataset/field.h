#pragma once

#include <string>

#include "formats/io/byte_stream.h"
#include "formats/webdataset/member_survey.h"

namespace headrace::formats {

/// Whether the field's type must be read from its first tar member, because the file extension does
/// not give it.
bool needs_first_member(const std::string& field);

/// Adds the shape of an .npy member to `survey`. `stream` is at the start of its `bytes`, and moves
/// on within them.
void survey_array(const std::string& field, int64_t bytes, ByteStream& stream,
                  MemberSurvey& survey);

/// Returns the field, without its name, for tar members called "<key>.<field>".
Field member_field(const std::string& field, Cell first_member, bool one_size,
                   const MemberSurvey& survey);

void put_member(const std::string& field, Cell member, ColumnBuilder& builder);

}  // namespace headrace::formats
