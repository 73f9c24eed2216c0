#pragma once

#include <functional>
#include <string>

#include "formats/io/byte_stream.h"

namespace headrace::formats {

/// Visits each file of a tar archive with the place of its content, which for a hard link is that
/// of its target. Knows ustar, GNU and pax names. Damage is a DataError that names the archive.
void walk_tar(ByteStream& stream, const std::function<void(const std::string& name, Range)>& visit);

}  // namespace headrace::formats
