#include "formats/text/text_format.h"

namespace headrace::formats {
namespace {

class LineParser : public RecordParser {
 public:
  TextSurvey survey(std::span<const TextRecord> records) override {
    ColumnSurvey column{.name = "text", .looks = looks::kText, .values = std::ssize(records)};
    TextSurvey survey;
    for (const TextRecord& record : records) {
      column.bytes += std::ssize(record.text);
      if (record.fault != nullptr) survey.add_bad(record, record.fault);
    }
    survey.columns = {column};
    return survey;
  }

  void decode(std::span<const TextRecord> records, std::span<ColumnBuilder> columns) override {
    for (ColumnBuilder& column : columns) {
      for (const TextRecord& record : records) {
        if (record.fault != nullptr) {
          column.put_gap(record.fault);
        } else {
          column.cells().append(cell_of(record.text));
          column.end_row();
        }
      }
    }
  }
};

class LinesFormat : public TextFormat {
 public:
  [[nodiscard]] std::string key() const override { return "text"; }

  TextLayout begin(RecordReader& /*reader*/) const override { return {}; }

  [[nodiscard]] std::unique_ptr<RecordParser> parser(const TextLayout& /*layout*/) const override {
    return std::make_unique<LineParser>();
  }

  [[nodiscard]] Field type_of(const ColumnSurvey& /*column*/,
                              const std::optional<Field>& /*stated*/,
                              const storage::FileSet& /*files*/) const override {
    return {.kind = Kind::kString};
  }
};

}  // namespace

TextFormatPtr lines_format() {
  return std::make_shared<LinesFormat>();
}

}  // namespace headrace::formats
