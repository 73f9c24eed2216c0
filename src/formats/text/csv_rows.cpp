#include "formats/text/csv_rows.h"

#include <algorithm>

#include "core/fail.h"

namespace headrace::formats {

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

void CsvRows::parse(std::span<const TextRecord> records, int columns, std::string_view header) {
  text_.clear();
  records_in_text_.clear();
  bad_rows_.clear();
  for (size_t i = 0; i < records.size(); ++i) {
    if (records[i].fault != nullptr) {
      bad_rows_.push_back({i, records[i].fault});
    } else if (columns > 1 && records[i].text == header) {
      bad_rows_.push_back({i, "the line repeats the header"});
    } else {
      append(records[i].text);
      records_in_text_.push_back(i);
    }
  }
  arrow::csv::ParseOptions options;
  options.delimiter = framing_.separator;
  options.quoting = framing_.quoting;
  options.newlines_in_values = true;
  options.invalid_row_handler = [this](const arrow::csv::InvalidRow& row) {
    bad_rows_.push_back({records_in_text_.at(row.number),
                         fmt::format("the line has {} cell{}, and the header has {}",
                                     row.actual_columns, row.actual_columns == 1 ? "" : "s",
                                     row.expected_columns)});
    return arrow::csv::InvalidRowResult::Skip;
  };
  parser_ = std::make_unique<arrow::csv::BlockParser>(options, columns, /*first_row=*/0,
                                                      static_cast<int32_t>(records.size()));
  uint32_t parsed_bytes = 0;
  const arrow::Status status = parser_->Parse(text_, &parsed_bytes);
  if (!status.ok() || parser_->num_rows() + bad_rows_.size() != records.size()) {
    fail<DataError>("cannot parse the CSV from line {} on: {}", records.front().place.line,
                    status.ok() ? "its quotes are ambiguous" : status.message());
  }
  std::ranges::sort(bad_rows_, {}, &BadRow::record);
}

std::vector<std::string> CsvRows::cells_of(const TextRecord& record) {
  std::vector<std::string> cells;
  if (record.fault != nullptr) return cells;
  parse(std::span(&record, 1), /*columns=*/-1, {});
  std::ignore = parser_->VisitLastRow([&](const uint8_t* data, uint32_t size, bool /*quoted*/) {
    cells.emplace_back(reinterpret_cast<const char*>(data), size);
    return arrow::Status::OK();
  });
  return cells;
}

}  // namespace headrace::formats
