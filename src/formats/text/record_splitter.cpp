#include "formats/text/record_splitter.h"

#include <algorithm>
#include <utility>

namespace headrace::formats {
namespace {

constexpr const char* kUnclosedQuote =
    "a cell opens with a quote and does not end with one; if quotes are plain text in this file, "
    "pass quoting=False";

}  // namespace

size_t RecordSplitter::Finder::find(std::string_view text, size_t from) {
  if (from < from_ || from > found_) {
    from_ = from;
    found_ = std::min(text.find(wanted_, from), text.size());
  }
  return found_;
}

RecordSplitter::RecordSplitter(const Framing& framing, std::string_view text, bool last,
                               TextPlace start)
    : framing_(framing), text_(text), last_(last), offset_(start.offset), line_(start.line) {}

size_t RecordSplitter::line_end(size_t from) {
  return std::min(feeds_.find(text_, from), returns_.find(text_, from));
}

size_t RecordSplitter::after_line_end(size_t end) const {
  return std::min(end + (text_.substr(end).starts_with("\r\n") ? 2 : 1), text_.size());
}

/// Moves on to `until`, which is not within a CR LF.
void RecordSplitter::count_lines(size_t until) {
  for (size_t end = line_end(at_); end < until; end = line_end(after_line_end(end))) ++line_;
  at_ = until;
}

/// Takes the text up to the line end at `end`, unless the next part may go on with that line or
/// bring the LF of its CR.
std::optional<TextRecord> RecordSplitter::take_lines(size_t end) {
  const bool open = end == text_.size() || (end + 1 == text_.size() && text_[end] == '\r');
  if (at_ == text_.size() || (open && !last_)) return std::nullopt;
  const TextRecord record{text_.substr(at_, end - at_), place()};
  count_lines(after_line_end(end));
  return record;
}

std::optional<TextRecord> RecordSplitter::next_line() {
  return take_lines(line_end(at_));
}

bool RecordSplitter::opens_cell(size_t quote) const {
  while (framing_.padded && quote > at_ && text_[quote - 1] == ' ') --quote;
  return quote == at_ || text_[quote - 1] == framing_.separator;
}

size_t RecordSplitter::closing_quote(size_t opening) {
  size_t quote = quotes_.find(text_, opening + 1);
  while (quote + 1 < text_.size() && text_[quote + 1] == '"')
    quote = quotes_.find(text_, quote + 2);
  return quote;
}

/// A quote counts only at the start of a cell, as in Arrow's parser. Unlike there, the cell must
/// end with its closing quote: otherwise a stray quote would silently join many rows into one.
std::optional<TextRecord> RecordSplitter::next_csv(bool impatient) {
  size_t end = line_end(at_);
  for (size_t quote = quotes_.find(text_, at_); quote < end; quote = quotes_.find(text_, quote)) {
    if (!opens_cell(quote)) {
      ++quote;
      continue;
    }
    quote = closing_quote(quote) + 1;
    if (quote >= text_.size() && !last_ && !impatient) return std::nullopt;
    if (quote > end) end = line_end(std::min(quote, text_.size()));
    if (quote > text_.size() || (quote < end && text_[quote] != framing_.separator)) {
      std::optional<TextRecord> line = next_line();
      if (line) line->fault = kUnclosedQuote;
      wasted_bytes_ += static_cast<int64_t>(quote - std::min(quote, at_));
      return line;
    }
  }
  std::optional<TextRecord> record = take_lines(end);
  if (record || !impatient) return record;
  record = next_line();
  if (record) record->fault = kUnclosedQuote;
  return record;
}

/// Returns npos if the value does not end within the text.
size_t RecordSplitter::json_value_end() {
  int64_t depth = 0;
  for (size_t at = at_; at < text_.size(); ++at) {
    const char letter = text_[at];
    if (letter == '"') {
      for (++at; at < text_.size() && text_[at] != '"'; ++at) at += text_[at] == '\\' ? 1 : 0;
    } else if (letter == '{' || letter == '[') {
      ++depth;
    } else if (depth == 0 && at > at_ && (letter == ',' || letter == ']')) {
      return at;
    } else if ((letter == '}' || letter == ']') && --depth <= 0) {
      return at + 1;
    }
  }
  return std::string_view::npos;
}

/// It stops before the bracket that closes an array, and before a value that is cut short.
std::optional<TextRecord> RecordSplitter::next_json() {
  const size_t start = text_.find_first_not_of(" \t\r\n,", at_);
  const size_t held_back = !last_ && rest().ends_with('\r') ? 1 : 0;
  count_lines(std::min(start, text_.size() - held_back));
  if (start == std::string_view::npos) return std::nullopt;
  if (text_[start] == ']' && framing_.style == Framing::Style::kJsonArray) return std::nullopt;
  const size_t end = json_value_end();
  if (end == std::string_view::npos) return std::nullopt;
  const TextRecord record{text_.substr(start, end - start), place()};
  count_lines(end);
  return record;
}

bool RecordSplitter::blank(std::string_view record) const {
  const char separator = framing_.style == Framing::Style::kCsv ? framing_.separator : ' ';
  return std::ranges::all_of(
      record, [&](char letter) { return letter == ' ' || letter == '\t' || letter == separator; });
}

std::optional<TextRecord> RecordSplitter::next(bool impatient) {
  using enum Framing::Style;
  if (framing_.style == kEveryLine) return next_line();
  if (framing_.style == kJsonValues || framing_.style == kJsonArray) return next_json();
  const bool quoted = framing_.style == kCsv && framing_.quoting;
  while (true) {
    const auto record = quoted ? next_csv(std::exchange(impatient, false)) : next_line();
    if (!record || !blank(record->text)) return record;
  }
}

}  // namespace headrace::formats
