#include "formats/io/brace_pattern.h"

#include <algorithm>
#include <cstdlib>

#include "core/fail.h"
#include "formats/values/text_parsing.h"

namespace headrace::formats {
namespace {

constexpr int64_t kMaxNames = 1'000'000;
constexpr size_t kNone = std::string::npos;

[[noreturn]] void fail_too_many() {
  fail<ArgumentError>("a brace pattern gives over {} names; use a folder or a glob", kMaxNames);
}

/// Expands the text between braces. The result is empty unless `body` is "first..last" or
/// "first..last..step".
std::vector<std::string> numbers(std::string_view body) {
  const size_t dots = body.find("..");
  if (dots == kNone) return {};
  const size_t more_dots = body.find("..", dots + 2);
  const std::string_view from = body.substr(0, dots);
  const std::string_view to = body.substr(dots + 2, more_dots - dots - 2);
  const int64_t first = parse_number<int>(from).value_or(-1);
  const int64_t last = parse_number<int>(to).value_or(-1);
  const int64_t step =
      more_dots == kNone ? 1 : parse_number<int>(body.substr(more_dots + 2)).value_or(0);
  if (first < 0 || last < 0 || step < 1) return {};
  const int64_t count = (std::abs(last - first) / step) + 1;
  if (count > kMaxNames) fail_too_many();
  const auto padded = [](std::string_view text) { return text.size() > 1 && text.front() == '0'; };
  const size_t width = padded(from) || padded(to) ? std::max(from.size(), to.size()) : 1;
  std::vector<std::string> texts;
  texts.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    texts.push_back(fmt::format("{:0{}}", first + (i * (last < first ? -step : step)), width));
  }
  return texts;
}

/// Returns the alternatives that the braces at `open` stand for, and the position of the closing
/// brace.
std::pair<std::vector<std::string>, size_t> choices(const std::string& pattern, size_t open) {
  std::vector<std::string> parts(1);
  int depth = 0;
  for (size_t i = open + 1; i < pattern.size(); ++i) {
    const char letter = pattern[i];
    if (depth == 0 && letter == '}') return {parts.size() > 1 ? parts : numbers(parts[0]), i};
    if (letter == '{' || letter == '}') depth += letter == '{' ? 1 : -1;
    if (depth == 0 && letter == ',') {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return {};
}

void expand(const std::string& pattern, size_t from, std::vector<std::string>& names) {
  for (size_t open = pattern.find('{', from); open != kNone; open = pattern.find('{', open + 1)) {
    const auto [parts, close] = choices(pattern, open);
    for (const std::string& part : parts) {
      expand(std::string(pattern).replace(open, close + 1 - open, part), open, names);
    }
    if (!parts.empty()) return;
  }
  if (std::ssize(names) == kMaxNames) fail_too_many();
  names.push_back(pattern);
}

}  // namespace

std::vector<std::string> expand_braces(const std::string& pattern) {
  std::vector<std::string> names;
  expand(pattern, 0, names);
  return names;
}

std::vector<std::string> expand_all_braces(const std::vector<std::string>& patterns) {
  std::vector<std::string> paths;
  for (const std::string& pattern : patterns) {
    for (std::string& path : expand_braces(pattern)) paths.push_back(std::move(path));
  }
  return paths;
}

}  // namespace headrace::formats
