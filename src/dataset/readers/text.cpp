#include "core/column/ragged_array.h"
#include "core/ipc/wire.h"
#include "dataset/logical/define_op.h"
#include "dataset/readers/file_reader.h"
#include "dataset/transforms/exact_cast.h"
#include "dataset/transforms/reshape.h"
#include "formats/text/csv.h"
#include "formats/text/json.h"
#include "formats/text/source.h"
#include "formats/text/text_files.h"

namespace headrace::dataset {
namespace {

using Endings = std::vector<std::string_view>;

FileFormat text_file_format(Format format, std::string_view name, const Endings& endings,
                            Dataset (*read)(const std::string& path)) {
  return {format, name, formats::with_compressions(endings),
          [](std::string_view /*path*/, std::string_view /*start*/) { return false; }, read};
}

/// The dtype of a nested column from JSON is the one that holds all its numbers.
NodePtr with_stated_type(const NodePtr& parsed, const Field& layout) {
  if (array_type(layout, layout.shape).kind == Kind::kNested)
    return layout_cast_node(parsed, layout);
  Field wide = layout;
  wide.dtype = parsed->field.dtype;
  const bool shaped = parsed->field.type_name() == array_type(wide, wide.shape).type_name();
  return exact_cast_node(shaped ? parsed : layout_cast_node(parsed, wide), layout.dtype);
}

template <typename Reader>
void open_text_files(Plan& plan, Reader& reader, formats::TextFormatPtr format,
                     const std::optional<std::vector<std::string>>& columns,
                     const std::map<std::string, std::string>& type_names) {
  check_columns_option(columns);
  std::map<std::string, Field> types;
  for (const auto& [name, type] : type_names) types[name] = parse_type(type);
  const auto find = [](const std::vector<std::string>& paths, const StorageOptions& storage) {
    return formats::find_text_files(paths, Reader::endings(), storage);
  };
  formats::TextInput input{
      reader_files(plan, reader.paths, reader.files, reader.options.storage, find),
      std::move(format), reader.options.encoding};
  // A filter's result is named by the stamp, and depends on how the text is read.
  plan.stamp = Fingerprint().add(plan.stamp).add(input.key()).add(wire::encode(type_names)).hex();
  plan.set_source(formats::open_text(std::move(input), columns, types, plan.indexes));
  for (NodePtr& node : plan.columns) {
    const auto stated = types.find(node->field.name);
    if (stated == types.end() || stated->second.type_name() == node->field.type_name()) continue;
    if (const auto layout = numbers_layout(stated->second)) node = with_stated_type(node, *layout);
  }
}

}  // namespace

struct ReadCsv {
  std::vector<std::string> paths;
  CsvOptions options;
  storage::FileListPtr files;

  static Endings endings() { return {".csv", ".tsv"}; }

  static FileFormat format() {
    return text_file_format(Format::kCsv, "csv", endings(),
                            [](const std::string& path) { return read_csv({path}); });
  }

  void apply(Plan& plan) {
    open_text_files(plan, *this, formats::csv_format(options, /*warns=*/!plan.replaying),
                    options.columns, options.types);
    for (NodePtr& node : plan.columns) {
      auto marked = std::make_shared<Node>(*node);
      marked->lineage.csv_text = node->field.kind == Kind::kString;
      node = std::move(marked);
    }
  }
};
HEADRACE_FIELDS(ReadCsv, paths, options, files)
HEADRACE_OP(ReadCsv)

struct ReadJson {
  std::vector<std::string> paths;
  JsonOptions options;
  storage::FileListPtr files;

  static Endings endings() { return {".json", ".jsonl", ".ndjson"}; }

  static FileFormat format() {
    return text_file_format(Format::kJson, "json", endings(),
                            [](const std::string& path) { return read_json({path}); });
  }

  void apply(Plan& plan) {
    open_text_files(plan, *this, formats::json_format(/*warns=*/!plan.replaying), options.columns,
                    options.types);
  }
};
HEADRACE_FIELDS(ReadJson, paths, options, files)
HEADRACE_OP(ReadJson)

struct ReadText {
  std::vector<std::string> paths;
  TextOptions options;
  storage::FileListPtr files;

  static Endings endings() { return {".txt"}; }

  static FileFormat format() {
    return text_file_format(Format::kText, "text", endings(),
                            [](const std::string& path) { return read_text({path}); });
  }

  void apply(Plan& plan) {
    open_text_files(plan, *this, formats::lines_format(), std::nullopt, {});
  }
};
HEADRACE_FIELDS(ReadText, paths, options, files)
HEADRACE_OP(ReadText)

}  // namespace headrace::dataset

namespace headrace {

Dataset read_csv(const std::vector<std::string>& paths, const CsvOptions& options) {
  return dataset::read_with(dataset::ReadCsv{paths, options});
}

Dataset read_json(const std::vector<std::string>& paths, const JsonOptions& options) {
  return dataset::read_with(dataset::ReadJson{paths, options});
}

Dataset read_text(const std::vector<std::string>& paths, const TextOptions& options) {
  return dataset::read_with(dataset::ReadText{paths, options});
}

}  // namespace headrace
