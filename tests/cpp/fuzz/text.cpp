#include "fuzz/text.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <stdexcept>
#include <tuple>

#include "formats/text/csv.h"
#include "formats/text/json.h"
#include "formats/text/source.h"
#include "headrace/error.h"
#include "headrace/nested.h"
#include "storage/memory/file_system.h"

namespace headrace::fuzz {
namespace {

void require_of_text(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// Reads up to 64 rows, `step` at a time. Returns their values and the reasons of their gaps.
std::vector<std::string> text_rows(const formats::Source& source, int column, int64_t step) {
  const Field& field = source.manifest().schema[column];
  const Range ids{0, std::min<int64_t>(source.manifest().rows(), 64)};
  const BufferPool pool(0);
  const auto scanner = source.scan(ids, std::span(&column, 1), pool);
  std::vector<std::string> rows;
  for (int64_t first = 0; first < ids.end; first += step) {
    const int64_t count = std::min(step, ids.end - first);
    Column out{.values = pool.allocate(count * field.row_bytes())};
    scanner->next(count, std::span(&out, 1));
    for (int64_t row = 0; row < count; ++row) {
      const Cell value = field.ragged() ? out.cells.at(row)
                                        : out.values.as<const std::byte>().subspan(
                                              row * field.row_bytes(), field.row_bytes());
      rows.emplace_back(text_of(value));
      require_of_text(field.kind != Kind::kString || formats::is_utf8(rows.back()),
                      "text is UTF-8");
      for (NestedReader reader(value); field.kind == Kind::kNested && !reader.at_end();)
        reader.next();
    }
    require_of_text(out.gaps.empty() || source.may_have_gaps(column), "gaps are announced");
    for (const MissingValue& gap : out.gaps) rows.at(first + gap.row) += "gap " + gap.damage;
  }
  return rows;
}

void read_text_file(std::string_view input, formats::TextFormatPtr format) {
  const Buffer bytes = allocate_buffer(std::ssize(input));
  std::ranges::copy(cell_of(input), bytes.data());
  storage::Indexes indexes;
  const formats::SourcePtr source = formats::open_text(
      {storage::memory_file_set(bytes, "text"), std::move(format), "utf-8"}, {}, {}, indexes);
  const formats::Manifest& manifest = source->manifest();
  for (int column = 0;
       manifest.rows() > 0 && column < std::min<int64_t>(std::ssize(manifest.schema), 8);
       ++column) {
    require_of_text(text_rows(*source, column, 1) == text_rows(*source, column, 64),
                    "a row does not depend on those that are parsed with it");
  }
}

using FoundRecords = std::vector<std::tuple<std::string_view, int64_t, int64_t, bool>>;

void split_all(formats::RecordSplitter& splitter, FoundRecords& found) {
  while (const auto record = splitter.next())
    found.emplace_back(record->text, record->place.offset, record->place.line,
                       record->fault != nullptr);
}

}  // namespace

void csv_file(std::string_view input) {
  for (const CsvOptions& options : {CsvOptions{}, CsvOptions{.decimal = ",", .header = true}}) {
    try {
      read_text_file(input, formats::csv_format(options, /*warns=*/false));
    } catch (const DataError& error) {
      require_of_text(!std::string_view(error.what()).starts_with("cannot parse the CSV"),
                      "Arrow's parser finds the records that the splitter does");
      if (options.header) throw;
    }
  }
}

void json_file(std::string_view input) {
  read_text_file(input, formats::json_format(/*warns=*/false));
}

void text_records(std::string_view input) {
  if (input.size() < 2) return;
  const auto choice = static_cast<uint8_t>(input[0]);
  const formats::Framing framing{.style = static_cast<formats::Framing::Style>(choice % 5),
                                 .padded = choice >= 128};
  const std::string_view text = input.substr(2);
  FoundRecords whole;
  formats::RecordSplitter at_once(framing, text, /*last=*/true, {});
  split_all(at_once, whole);
  FoundRecords parts;
  formats::RecordSplitter first(framing, text.substr(0, static_cast<uint8_t>(input[1])),
                                /*last=*/false, {});
  split_all(first, parts);
  formats::RecordSplitter second(framing, text.substr(first.place().offset), /*last=*/true,
                                 first.place());
  split_all(second, parts);
  require_of_text(parts == whole, "records do not depend on where the text is cut");
}

void text_cell(std::string_view input) {
  for (const std::optional<char> decimal : {std::optional<char>(), std::optional(',')})
    std::ignore = formats::CellParser(decimal).look_of(input);
  const auto number = formats::ShortDecimal::parse(input, '.');
  if (!number) return;
  double expected = 0;
  const char* const end = input.data() + input.size();
  require_of_text(std::from_chars(input.data(), end, expected).ptr == end, "it is all a number");
  require_of_text(std::bit_cast<uint64_t>(number->value()) == std::bit_cast<uint64_t>(expected),
                  "a short number is what from_chars makes of it");
}

}  // namespace headrace::fuzz
