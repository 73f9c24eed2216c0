#include "formats/text/json_document.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>
#include <ranges>

#include "core/limits.h"
#include "formats/text/cell_text.h"

namespace headrace::formats {
namespace {

// These numbers stand in for the words that simdjson refuses, within a record that has any.
constexpr double kNanStandIn = 1.2345678901234567e-301;
constexpr double kInfinityStandIn = 7.654321098765432e-301;

std::string standard_word(std::string_view word) {
  if (word == "NaN") return fmt::to_string(kNanStandIn);
  if (word == "Infinity") return fmt::to_string(kInfinityStandIn);
  if (word == "-Infinity") return fmt::to_string(-kInfinityStandIn);
  const bool huge = word.size() > 18 && (CellParser().look_of(word) & looks::kHuge) != 0;
  return huge ? fmt::format("\"{}\"", word) : std::string(word);
}

std::string standard_json(std::string_view text) {
  std::string rewritten;
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    if (text[at] == '"') {
      for (end = at + 1; end < text.size() && text[end] != '"'; ++end)
        end += text[end] == '\\' ? 1 : 0;
      rewritten += text.substr(at, ++end - at);
    } else {
      end = std::max(text.find_first_of("\"{}[]:, \t\r\n", at), at + 1);
      rewritten += standard_word(text.substr(at, end - at));
    }
  }
  return rewritten;
}

std::string json_fault(simdjson::error_code error) {
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::INCORRECT_TYPE) return "the line holds JSON, but no object";
  if (error == simdjson::UTF8_ERROR) return kLineIsNotUtf8;
  if (error == simdjson::DEPTH_ERROR)
    return fmt::format("the line nests more than {} levels deep, which is the limit", kMaxNesting);
  if (error == simdjson::STRING_ERROR)
    return "the line is no valid JSON: a string has a bad escape, or half of a surrogate pair";
  std::string_view detail = simdjson::error_message(error);
  if (detail.find(": ") < detail.find(' ')) detail.remove_prefix(detail.find(' ') + 1);
  return fmt::format("the line is no valid JSON ({})",
                     detail.substr(0, detail.find_first_of(":.")));
}

}  // namespace

JsonDocument::JsonDocument() {
  if (parser_.allocate(4096, kMaxNesting + 1) != simdjson::SUCCESS) throw std::bad_alloc();
}

bool JsonDocument::parse(const TextRecord& record, simdjson::dom::object& object) {
  static_assert(simdjson::SIMDJSON_PADDING <= 64);
  simdjson::error_code error =
      parser_.parse(record.text.data(), record.text.size(), /*realloc_if_needed=*/false)
          .get(object);
  rewritten_ = error != simdjson::SUCCESS && error != simdjson::DEPTH_ERROR;
  if (rewritten_) error = parser_.parse(standard_json(record.text)).get(object);
  if (error != simdjson::SUCCESS) fault_ = json_fault(error);
  return error == simdjson::SUCCESS;
}

std::string JsonDocument::text_of(simdjson::dom::element element) const {
  std::string text = simdjson::minify(element);
  if (!rewritten_) return text;
  for (const std::string_view word : {"NaN", "Infinity"}) {
    const std::string stand_in = standard_word(word);
    std::string mended;
    for (const auto part : std::views::split(text, stand_in))
      mended.append(part.begin(), part.end()).append(word);
    text = mended.substr(0, mended.size() - word.size());
  }
  return text;
}

double JsonDocument::restored(double value) {
  if (value == kNanStandIn) return std::numeric_limits<double>::quiet_NaN();
  return std::abs(value) == kInfinityStandIn
             ? std::copysign(std::numeric_limits<double>::infinity(), value)
             : value;
}

}  // namespace headrace::formats
