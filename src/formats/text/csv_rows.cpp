#include "formats/text/csv_rows.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "core/fail.h"

namespace headrace::formats {
namespace {

/// Returns a bit for each of the 64 bytes at `text`, which is set if that byte is `wanted`.
uint64_t matches_in_64(const char* text, char wanted) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  constexpr uint64_t kLowBits = 0x7F * kOnes;
  uint64_t found = 0;
  for (size_t at = 0; at < 64; at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, text + at, sizeof word);
    word ^= kOnes * static_cast<uint8_t>(wanted);
    const uint64_t zero_bytes = ~(((word & kLowBits) + kLowBits) | word | kLowBits);
    // The product gathers the top bit of each byte in the highest byte.
    found |= (((zero_bytes >> 7) * 0x0102040810204080) >> 56) << at;
  }
  return found;
}

/// Files that are joined end to end each bring their header, and perhaps a byte-order mark.
bool repeats(std::string_view record, std::string_view header) {
  if (record.starts_with(kByteOrderMark)) record.remove_prefix(kByteOrderMark.size());
  return record == header;
}

}  // namespace

/// Arrow's parser has no option to pass over the spaces after a separator.
void CsvRows::append(std::string_view record) {
  if (!framing_.padded) {
    text_ += record;
  } else {
    bool at_start = true;
    bool quoted_cell = false;
    bool in_quotes = false;
    for (const char letter : record) {
      if (at_start && letter == ' ') continue;
      if (at_start) quoted_cell = framing_.quoting && letter == '"';
      if (quoted_cell && letter == '"') in_quotes = !in_quotes;
      at_start = !in_quotes && letter == framing_.separator;
      text_ += letter;
    }
  }
  text_ += '\n';
}

void CsvRows::add_misfit(size_t record, int64_t cells, int columns) {
  bad_rows_.push_back({record, fmt::format("the line has {} cell{}, and the header has {}", cells,
                                           cells == 1 ? "" : "s", columns)});
}

void CsvRows::parse_with_arrow(std::span<const TextRecord> records, int columns) {
  text_.clear();
  for (const size_t record : candidates_) append(records[record].text);
  arrow::csv::ParseOptions options;
  options.delimiter = framing_.separator;
  options.quoting = framing_.quoting;
  options.newlines_in_values = true;
  options.invalid_row_handler = [this](const arrow::csv::InvalidRow& row) {
    add_misfit(candidates_.at(row.number), row.actual_columns, row.expected_columns);
    return arrow::csv::InvalidRowResult::Skip;
  };
  parser_ = std::make_unique<arrow::csv::BlockParser>(options, columns, /*first_row=*/0,
                                                      static_cast<int32_t>(records.size()));
  uint32_t parsed_bytes = 0;
  const arrow::Status status = parser_->Parse(text_, &parsed_bytes);
  if (!status.ok() || std::cmp_not_equal(parser_->total_num_rows(), candidates_.size())) {
    fail<DataError>("cannot parse the CSV from line {} on: {}", records.front().place.line,
                    status.ok() ? "its quotes are ambiguous" : status.message());
  }
}

void CsvRows::cut_at_separators(std::span<const TextRecord> records, int columns) {
  parser_.reset();
  base_ = records.front().text.data();
  starts_per_row_ = columns + 1;
  used_starts_ = 0;
  for (const size_t record : candidates_) {
    const std::string_view text = records[record].text;
    const auto begin = static_cast<uint32_t>(text.data() - base_);
    if (const size_t most = used_starts_ + starts_per_row_ + 64; starts_.size() < most)
      starts_.resize(2 * most);
    uint32_t* const row = starts_.data() + used_starts_;
    row[0] = begin;
    int64_t cells = 1;
    for (size_t at = 0; at < text.size(); at += 64) {
      uint64_t found = matches_in_64(text.data() + at, framing_.separator);
      if (text.size() - at < 64) found &= (uint64_t{1} << (text.size() - at)) - 1;
      if (cells > columns) cells += std::popcount(std::exchange(found, 0));
      for (; found != 0; found &= found - 1)
        row[cells++] = begin + static_cast<uint32_t>(at) + std::countr_zero(found) + 1;
    }
    if (cells != columns) {
      add_misfit(record, cells, columns);
      continue;
    }
    row[cells] = begin + static_cast<uint32_t>(text.size()) + 1;
    used_starts_ += starts_per_row_;
  }
}

void CsvRows::parse(std::span<const TextRecord> records, int columns, std::string_view header) {
  candidates_.clear();
  bad_rows_.clear();
  for (size_t i = 0; i < records.size(); ++i) {
    if (records[i].fault != nullptr) {
      bad_rows_.push_back({i, records[i].fault});
    } else if (columns > 1 && repeats(records[i].text, header)) {
      bad_rows_.push_back({i, "the line repeats the header"});
    } else {
      candidates_.push_back(i);
    }
  }
  const std::string_view text(records.front().text.begin(), records.back().text.end());
  if (framing_.padded || text.find('"') != std::string_view::npos) {
    parse_with_arrow(records, columns);
  } else {
    cut_at_separators(records, columns);
  }
  std::ranges::sort(bad_rows_, {}, &BadRow::record);
}

std::vector<std::string> CsvRows::cells_of(const TextRecord& record) {
  std::vector<std::string> cells;
  if (record.fault != nullptr) return cells;
  candidates_ = {0};
  parse_with_arrow(std::span(&record, 1), /*columns=*/-1);
  std::ignore = parser_->VisitLastRow([&](const uint8_t* data, uint32_t size, bool /*quoted*/) {
    cells.emplace_back(reinterpret_cast<const char*>(data), size);
    return arrow::Status::OK();
  });
  return cells;
}

}  // namespace headrace::formats
