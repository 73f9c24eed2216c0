#pragma once

#include <functional>
#include <string>

#include "formats/io/byte_stream.h"

namespace headrace::formats {

/// Calls `visit` for each file of a tar archive, with the byte range of its content. A hard link
/// gets the range of its target. It reads ustar, GNU and pax names. Damage is a DataError that
/// names the archive.
void walk_tar(ByteStream& stream, const std::function<void(const std::string& name, Range)>& visit);

}  // namespace headrace::formats
