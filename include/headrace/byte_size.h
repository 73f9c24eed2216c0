#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace headrace {

/// Reads "2GiB", "1.5 gb" or "4096". KB, MB, GB and TB are powers of 1000; KiB to TiB, and K to T
/// alone, are powers of 1024. Throws ArgumentError.
int64_t parse_bytes(std::string_view text);

/// Such as "1.5GiB". Rounded up, so that a size which an error asks for is enough.
std::string format_bytes(int64_t bytes);

}  // namespace headrace
