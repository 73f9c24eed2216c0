#include "formats/text/json.h"

#include <deque>
#include <unordered_map>

#include "core/column/ragged_array.h"
#include "core/fail.h"
#include "formats/text/json_values.h"
#include "headrace/warning.h"

namespace headrace::formats {
namespace {

/// Numbers keys. Most objects have the keys of the one before, in the same order.
class KeyNumbers {
 public:
  /// Returns the key's number, which is the next one if the key is new. `place` counts the members
  /// of its object.
  size_t number(std::string_view key, size_t place) {
    if (place < latest_.size() && keys_[latest_[place]] == key) return latest_[place];
    auto found = numbers_.find(key);
    if (found == numbers_.end())
      found = numbers_.emplace(keys_.emplace_back(key), numbers_.size()).first;
    if (place >= latest_.size()) latest_.resize(place + 1);
    return latest_[place] = found->second;
  }

  [[nodiscard]] size_t size() const { return keys_.size(); }

 private:
  std::deque<std::string> keys_;
  std::unordered_map<std::string_view, size_t> numbers_;
  std::vector<size_t> latest_;
};

class JsonParser : public RecordParser {
 public:
  TextSurvey survey(std::span<const TextRecord> records) override {
    TextSurvey survey;
    KeyNumbers keys;
    for (const TextRecord& record : records) {
      simdjson::dom::object object;
      if (!document_.parse(record, object)) {
        survey.add_bad(record, document_.fault());
        continue;
      }
      size_t place = 0;
      for (const auto [key, value] : object) {
        const size_t number = keys.number(key, place++);
        if (number == survey.columns.size()) survey.columns.push_back({std::string(key)});
        survey_json_value(value, survey.columns[number]);
      }
      if (std::cmp_greater(keys.size(), kMaxTextColumns)) break;
    }
    return survey;
  }

  void decode(std::span<const TextRecord> records, std::span<ColumnBuilder> columns) override {
    for (size_t i = numbers_.size(); i < columns.size(); ++i)
      numbers_.push_back(keys_.number(columns[i].field().name, i));
    for (const TextRecord& record : records) {
      simdjson::dom::object object;
      if (document_.parse(record, object)) {
        put_row(object, columns);
      } else {
        for (ColumnBuilder& column : columns) column.put_gap(document_.fault());
      }
    }
  }

 private:
  /// The last of two members with one key counts, as in Python.
  void put_row(simdjson::dom::object object, std::span<ColumnBuilder> columns) {
    values_.assign(columns.size(), std::nullopt);
    size_t place = 0;
    for (const auto [key, value] : object) {
      const size_t number = keys_.number(key, place++);
      if (number < values_.size()) values_[number] = value;
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      if (const auto& value = values_[numbers_[i]]) {
        put_json_value(*value, document_, columns[i]);
      } else if (columns[i].field().kind == Kind::kNested) {
        columns[i].end_row();
      } else {
        columns[i].put_gap("");
      }
    }
  }

  JsonDocument document_;
  KeyNumbers keys_;
  std::vector<size_t> numbers_;  ///< Of each column's key.
  std::vector<std::optional<simdjson::dom::element>> values_;
};

Field inferred_json_type(const ColumnSurvey& column) {
  if (const auto type = scalar_type(column.looks)) return *type;
  if (looks::only(column.looks, looks::kText | looks::kTimes)) return {.kind = Kind::kString};
  if (looks::only(column.looks, looks::kList) && (column.item_looks & looks::kNull) == 0) {
    if (column.item_looks == looks::kText) return {.kind = Kind::kStringList};
    if (const auto items = scalar_type(column.item_looks)) return array_type(*items, {kAnyExtent});
  }
  return {.kind = Kind::kNested};
}

/// Whether the first value of `text` takes several lines. A first line that is cut short does not.
bool starts_with_indented_json(std::string_view text) {
  if (without_spaces(text.substr(0, text.find_first_of("\r\n"))) == "{") return true;
  const auto first = RecordSplitter({Framing::Style::kJsonValues}, text, /*last=*/true, {}).next();
  simdjson::dom::object object;
  return first && first->text.find_first_of("\r\n") != std::string_view::npos &&
         JsonDocument().parse(*first, object);
}

class JsonFormat : public TextFormat {
 public:
  explicit JsonFormat(bool warns) : warns_(warns) {}

  [[nodiscard]] std::string key() const override { return "json"; }

  TextLayout begin(RecordReader& reader) const override {
    constexpr std::string_view kSpace = " \t\r\n";
    const std::string_view text = reader.peek();
    const size_t first = std::min(text.find_first_not_of(kSpace), text.size());
    Framing framing{Framing::Style::kFilledLines};
    if (text.substr(first).starts_with('[')) {
      framing.style = Framing::Style::kJsonArray;
      reader.skip_bytes(first + 1);
    } else if (starts_with_indented_json(text.substr(first))) {
      framing.style = Framing::Style::kJsonValues;
    }
    reader.set_framing(framing);
    return {framing};
  }

  [[nodiscard]] std::unique_ptr<RecordParser> parser(const TextLayout& /*layout*/) const override {
    return std::make_unique<JsonParser>();
  }

  [[nodiscard]] Field type_of(const ColumnSurvey& column, const std::optional<Field>& stated,
                              const storage::FileSet& /*files*/) const override {
    if (!stated) return inferred_json_type(column);
    if (stated->kind == Kind::kImage || (stated->ragged() && !stated->time_type.empty()))
      fail<ArgumentError>("column '{}' of JSON cannot be {}", column.name, stated->type_name());
    const std::optional<Field> layout = numbers_layout(*stated);
    if (!layout || layout->shape.empty()) return parsed_type(*stated);
    Field inferred = inferred_json_type(column);
    if (layout->shape.size() == 1 && inferred.kind == Kind::kList) return inferred;
    const bool fractions = (column.item_looks & looks::kFraction) != 0;
    if (fractions && stated->kind == Kind::kNested && layout->dtype < DType::kFloat16)
      fail<ArgumentError>("column '{}' has fractions, so it cannot be {}", column.name,
                          stated->type_name());
    DType wide = fractions ? DType::kFloat64 : parsed_type(*layout).dtype;
    if (wide == DType::kBool) wide = DType::kInt64;
    return {.kind = Kind::kNested, .dtype = wide};
  }

  void check(const TextLayout& /*layout*/, size_t file, const TextSurvey& survey,
             const storage::FileSet& files) const override {
    const auto once = [](const ColumnSurvey& column) { return column.values == 1; };
    const auto holds_rows = [](const ColumnSurvey& column) { return column.items > 16; };
    const auto object = [](const ColumnSurvey& column) { return column.looks == looks::kObject; };
    if (!warns_ || !std::ranges::all_of(survey.columns, once)) return;
    if (std::ranges::none_of(survey.columns, holds_rows) &&
        !std::ranges::all_of(survey.columns, object))
      return;
    warn(fmt::format(
        "'{}' is one JSON object, and so gives one row. If its rows lie under a key, take them "
        "with from_arrow(pyarrow.Table.from_pylist(json.load(file)[key])). From pandas, write "
        "to_json(orient='records')",
        files.files[file].path));
  }

  [[nodiscard]] bool may_be_in_any_encoding() const override { return false; }

 private:
  bool warns_;
};

}  // namespace

TextFormatPtr json_format(bool warns) {
  return std::make_shared<JsonFormat>(warns);
}

}  // namespace headrace::formats
