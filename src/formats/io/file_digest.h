#pragma once

#include <map>
#include <optional>
#include <string>

#include "formats/io/byte_stream.h"

namespace headrace::formats {

/// Hashes are named as in Python's hashlib and xxhash.
bool can_digest(const std::string& hash);

/// Returns the key of `digests` that names the fastest supported hash, if there is one.
std::optional<std::string> quickest_digest(const std::map<std::string, std::string>& digests);

/// Returns the hash of the rest of `stream`, in hexadecimal.
std::string digest(ByteStream& stream, const std::string& hash);

}  // namespace headrace::formats
