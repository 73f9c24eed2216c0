#pragma once

#include <string_view>

namespace headrace::fuzz {

/// An image file of any format. It is decoded to each kind of sample, whole and in part.
void image_file(std::string_view input);

}  // namespace headrace::fuzz
