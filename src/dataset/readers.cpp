#include "dataset/plan.h"
#include "formats/mds/source.h"
#include "formats/memory/array_source.h"
#include "formats/parquet/source.h"
#include "formats/simple/idx.h"
#include "formats/simple/image_folder.h"
#include "formats/webdataset/source.h"
#include "storage/memory/file_system.h"

namespace headrace::dataset {
namespace {

Plan plan_over(std::shared_ptr<const formats::Source> source) {
  Plan plan{.source = std::move(source)};
  const formats::Manifest& manifest = plan.source->manifest();
  for (int i = 0; i < std::ssize(manifest.schema); ++i) {
    const Field& field = manifest.schema[i];
    const bool shown = i < std::ssize(manifest.schema) - manifest.hidden_columns;
    (shown ? plan.columns : plan.hidden)
        .push_back(std::make_shared<Node>(Node{.field = field,
                                               .cell_bytes = manifest.cell_bytes[i],
                                               .signature = field.name + " " + field.type_name(),
                                               .value_widths = {plan.source->value_width(i)},
                                               .source_column = i}));
  }
  return plan;
}

Plan open(const recipe::ReadParquet& reader) {
  return plan_over(formats::open_parquet(storage::find_files(reader.paths, reader.options.storage),
                                         reader.options));
}

Plan open(const recipe::ReadImages& reader) {
  formats::ImageFolder folder =
      formats::open_image_folder(reader.root, reader.options.classes, reader.options.storage);
  Plan plan = plan_over(std::move(folder.source));
  plan.classes = std::move(folder.classes);
  return plan;
}

Plan open(const recipe::ReadIdx& reader) {
  Plan plan =
      plan_over(formats::open_idx(reader.images, reader.options.labels, reader.options.storage));
  if (reader.options.labels && plan.columns[1]->field.dtype < DType::kFloat16) {
    plan = extend_plan(plan, recipe::Cast{"label", DType::kInt64});
  }
  return extend_plan(plan, recipe::Cache{});  // A gzip stream has no cheap way into its middle.
}

Plan open(const recipe::ReadMds& reader) {
  return plan_over(formats::open_mds(reader.paths, reader.options));
}

Plan open(const recipe::ReadWebDataset& reader) {
  return plan_over(formats::open_webdataset(reader.paths, reader.options));
}

Plan open(const recipe::FromArrow& reader) {
  return plan_over(formats::open_parquet(storage::memory_file_set(reader.parquet, "table"), {}));
}

Plan open(const recipe::FromArrays& reader) {
  return plan_over(formats::array_source(reader.schema, reader.values));
}

}  // namespace

Plan open_plan(const recipe::Reader& reader) {
  Plan plan = std::visit([](const auto& held) { return open(held); }, reader);
  plan.recipe = {.reader = reader, .fingerprint = plan.source->manifest().fingerprint};
  return plan;
}

}  // namespace headrace::dataset
