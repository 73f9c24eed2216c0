#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <type_traits>

namespace headrace::report {

/// Markup. A string gets into it only through `escape`, so users' text stays text.
struct Html {
  std::string source;

  Html& operator+=(const Html& more) {
    source += more.source;
    return *this;
  }
};

/// The result is safe in an element and in a quoted attribute. Control characters other than line
/// ends become \xNN.
Html escape(std::string_view text);

/// Fills the `{}` of a literal with numbers, markup, and strings, which it escapes.
template <size_t kSize, typename... Parts>
Html markup(const char (&pattern)[kSize], const Parts&... parts) {
  [[maybe_unused]] const auto inert = []<typename Part>(const Part& part) {
    if constexpr (std::is_arithmetic_v<Part>) {
      return part;
    } else if constexpr (std::is_same_v<Part, Html>) {
      return std::string_view(part.source);
    } else {
      return escape(part).source;
    }
  };
  return {fmt::format(fmt::runtime(pattern), inert(parts)...)};
}

}  // namespace headrace::report
