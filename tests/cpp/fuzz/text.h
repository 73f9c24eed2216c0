#pragma once

#include <string_view>

// The harnesses of the text formats.
namespace headrace::fuzz {

void csv_file(std::string_view input);
void json_file(std::string_view input);

/// The first byte chooses a framing, and the second where the text is cut in two.
void text_records(std::string_view input);

void text_cell(std::string_view input);

}  // namespace headrace::fuzz
