#pragma once

#include <functional>
#include <string>

#include "formats/io/byte_stream.h"

namespace headrace::formats {

struct TarVisitor {
  /// Takes a file's name and the byte range of its content. A hard link has the range of its
  /// target. For any other file the stream is at the start of the range, and may be read up to its
  /// end.
  std::function<void(const std::string& name, Range content)> file;

  /// Takes a symbolic link, or a hard link whose target is not in the archive.
  std::function<void(const std::string& name)> link;
};

/// Visits the members of a tar archive. It reads ustar, GNU and pax names. Damage is a DataError
/// that names the archive.
void walk_tar(ByteStream& stream, const TarVisitor& visit);

}  // namespace headrace::formats
