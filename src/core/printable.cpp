#include "headrace/printable.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cstdint>

namespace headrace {
namespace {

/// Returns the length in bytes of the first UTF-8 character, or zero if it is malformed or
/// unprintable.
size_t printable_bytes(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes < 2 || bytes > 4 || bytes > text.size()) return 0;
  uint32_t code = lead & (0x7fU >> bytes);
  for (const char next : text.substr(1, bytes - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = (code << 6) | (next & 0x3f);
  }
  // The smallest code point for 2, 3 and 4 bytes. Below these lie the C1 controls and overlong
  // forms.
  constexpr std::array<uint32_t, 3> kMin = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kMin[bytes - 2] && code <= 0x10ffff && !surrogate ? bytes : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t bytes = printable_bytes(text);
    result += bytes > 0 ? std::string(text.substr(0, bytes))
                        : fmt::format("\\x{:02x}", static_cast<uint8_t>(text.front()));
    text.remove_prefix(bytes > 0 ? bytes : 1);
  }
  return result;
}

}  // namespace headrace
