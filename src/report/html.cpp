#include "report/html.h"

#include "headrace/printable.h"

namespace headrace::report {

Html escape(std::string_view text) {
  std::string safe;
  while (true) {
    const size_t end = text.find('\n');
    for (const char letter : printable(text.substr(0, end))) {
      const bool special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
      safe += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    }
    if (end == std::string_view::npos) return {safe};
    safe += '\n';
    text.remove_prefix(end + 1);
  }
}

}  // namespace headrace::report
