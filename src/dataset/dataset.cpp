#include "headrace/dataset.h"

#include "core/fail.h"
#include "dataset/plan.h"
#include "dataset/program.h"
#include "headrace/warning.h"
#include "storage/file_system.h"

namespace headrace {
namespace {

Dataset wrap(Plan plan) {
  return Dataset(std::make_shared<const Plan>(std::move(plan)));
}

}  // namespace

int64_t Dataset::size() const {
  return plan_->source->manifest().rows();
}

Schema Dataset::schema() const {
  return schema_of(plan_->columns);
}

const std::vector<std::string>& Dataset::classes() const {
  return plan_->classes;
}

Dataset Dataset::select(const std::vector<std::string>& columns) const {
  return wrap(extend_plan(*plan_, recipe::Select{columns}));
}

Dataset Dataset::stack(const std::string& name, const std::vector<std::string>& columns,
                       std::optional<DType> dtype) const {
  return wrap(extend_plan(*plan_, recipe::Stack{name, columns, dtype}));
}

Dataset Dataset::cast(const std::string& column, DType dtype) const {
  return wrap(extend_plan(*plan_, recipe::Cast{column, dtype}));
}

Dataset Dataset::decode_image(const std::string& column,
                              const std::vector<image::Step>& steps) const {
  return wrap(extend_plan(*plan_, recipe::DecodeImage{column, steps}));
}

Dataset Dataset::repeat(int64_t times) const {
  return wrap(extend_plan(*plan_, recipe::Repeat{times}));
}

Dataset Dataset::limit(int64_t rows) const {
  return wrap(extend_plan(*plan_, recipe::Limit{rows}));
}

Dataset Dataset::cache() const {
  for (const NodePtr& column : plan_->columns) {
    if (!column->random) continue;
    warn(fmt::format(
        "cache() after a random transform freezes epoch 0's draws for each row of column '{0}'. "
        "For fresh ones, write decode_image('{0}').cache().decode_image('{0}', ...)",
        column->field.name));
  }
  return wrap(extend_plan(*plan_, recipe::Cache{}));
}

std::string Dataset::serialize() const {
  return recipe::encode(plan_->recipe);
}

Dataset Dataset::deserialize(std::string_view bytes) {
  const recipe::Recipe recipe = recipe::decode(bytes);
  Plan plan = open_plan(recipe.reader);
  if (plan.recipe.fingerprint != recipe.fingerprint) {
    fail<DataError>("the files of '{}' have changed since the dataset was made; make it again",
                    plan.source->manifest().title);
  }
  for (const recipe::Verb& verb : recipe.verbs) plan = extend_plan(plan, verb);
  return wrap(std::move(plan));
}

Dataset read_parquet(const std::vector<std::string>& paths, const ParquetOptions& options) {
  if (options.columns && options.columns->empty()) fail<ArgumentError>("columns is empty");
  recipe::ReadParquet reader{.options = options};
  for (const std::string& path : paths) reader.paths.push_back(absolute_path(path));
  return wrap(open_plan(reader));
}

Dataset read_images(const std::string& root, const ImageFolderOptions& options) {
  return wrap(open_plan(recipe::ReadImages{absolute_path(root), options}));
}

Dataset read_idx(const std::string& images, const IdxOptions& options) {
  recipe::ReadIdx reader{absolute_path(images), options};
  if (options.labels) reader.options.labels = absolute_path(*options.labels);
  return wrap(open_plan(reader));
}

}  // namespace headrace
