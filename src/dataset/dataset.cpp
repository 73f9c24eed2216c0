#include "headrace/dataset.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/direct_scan.h"
#include "dataset/executor.h"
#include "dataset/map/call.h"
#include "dataset/plan.h"
#include "formats/memory/arrow_import.h"
#include "headrace/warning.h"
#include "storage/file_system.h"

namespace headrace {
namespace {

Dataset wrap(Plan plan) {
  return Dataset(std::make_shared<const Plan>(std::move(plan)));
}

template <typename Reader, typename Options>
Dataset read(const std::vector<std::string>& paths, const Options& options) {
  if (options.columns && options.columns->empty()) fail<ArgumentError>("columns is empty");
  Reader reader{.options = options};
  for (const std::string& path : paths) reader.paths.push_back(storage::absolute_path(path));
  return wrap(dataset::open_plan(reader));
}

std::string fresh_token() {
  std::random_device device;
  return Fingerprint().add(device()).add(device()).add(device()).add(device()).hex();
}

}  // namespace

int64_t Dataset::blocks() const {
  return plan_->source->manifest().blocks();
}

int64_t Dataset::size() const {
  return plan_->source->manifest().rows();
}

Schema Dataset::schema() const {
  return dataset::schema_of(plan_->columns);
}

const std::vector<std::string>& Dataset::classes() const {
  return plan_->classes;
}

Dataset Dataset::select(const std::vector<std::string>& columns) const {
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::Select{columns}));
}

Dataset Dataset::stack(const std::string& name, const std::vector<std::string>& columns,
                       std::optional<DType> dtype) const {
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::Stack{name, columns, dtype}));
}

Dataset Dataset::cast(const std::string& column, DType dtype) const {
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::Cast{column, dtype}));
}

Dataset Dataset::fill_null(const std::string& column, const Value& value) const {
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::FillNull{column, value}));
}

Dataset Dataset::pad(const std::string& column, int64_t length, const PadOptions& options) const {
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::Pad{column, length, options}));
}

std::vector<Value> Dataset::vocabulary(const std::string& column) const {
  const dataset::NodePtr node = dataset::column_named(*plan_, column);
  return node->vocabulary ? *node->vocabulary : dataset::distinct_values(*plan_, node);
}

Dataset Dataset::lookup(const std::string& column, const std::vector<Value>& vocabulary,
                        std::optional<int64_t> unknown) const {
  const auto words = std::make_shared<const std::vector<Value>>(vocabulary);
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::Lookup{column, words, unknown}));
}

Dataset Dataset::hash(const std::string& column, int64_t buckets) const {
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::Hash{column, buckets}));
}

Dataset Dataset::map(const RowFunction& function, const MapOptions& options) const {
  if (!function) fail<ArgumentError>("map needs a function");
  return map_batches(dataset::row_by_row(function, options.schema), options);
}

Dataset Dataset::map_batches(const BatchFunction& function, const MapOptions& options) const {
  if (!function) fail<ArgumentError>("map_batches needs a function");
  return wrap(dataset::extend_plan(
      *plan_,
      dataset::recipe::Map{.options = options, .token = fresh_token(), .function = {function}}));
}

Dataset Dataset::map_in_processes(const MapProgram& program, const MapOptions& options) const {
  dataset::recipe::Map map{options, program.payload, program.processes, fresh_token()};
  if (program.socket >= 0)
    map.socket.value =
        std::make_shared<storage::FileDescriptor>(program.socket, "the socket of a map");
  return wrap(dataset::extend_plan(*plan_, map));
}

Dataset Dataset::decode_image(const std::string& column, const std::vector<image::Step>& steps,
                              const DecodeOptions& options) const {
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::DecodeImage{column, steps, options}));
}

std::vector<Dataset> Dataset::split(const std::vector<double>& shares,
                                    std::optional<uint64_t> seed) const {
  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (!(std::abs(total - 1) < 1e-6) || std::ranges::min(shares) < 0) {
    fail<ArgumentError>("split takes shares that add up to 1, such as [0.9, 0.1], not [{}]",
                        fmt::join(shares, ", "));
  }
  std::vector<int64_t> rows;
  double share = 0;
  int64_t before = 0;
  for (const double own : shares) {
    share += own;
    const int64_t end = std::llround(static_cast<long double>(share / total) * size());
    rows.push_back(end - std::exchange(before, end));
  }
  return split_rows(rows, seed);
}

std::vector<Dataset> Dataset::split_rows(const std::vector<int64_t>& rows,
                                         std::optional<uint64_t> seed) const {
  std::vector<Dataset> parts;
  do {
    parts.push_back(
        wrap(dataset::extend_plan(*plan_, dataset::recipe::Split{rows, std::ssize(parts), seed})));
  } while (parts.size() < rows.size());
  return parts;
}

std::vector<Batch> Dataset::head(int64_t rows) const {
  return dataset::head_of(*plan_, rows);
}

Dataset Dataset::repeat(int64_t times) const {
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::Repeat{times}));
}

Dataset Dataset::limit(int64_t rows) const {
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::Limit{rows}));
}

Dataset Dataset::cache() const {
  const auto drawn = std::ranges::find_if(plan_->columns, &dataset::Node::random);
  if (drawn != plan_->columns.end()) {
    warn(fmt::format(
        "cache() after a random transform freezes epoch 0's draws for each row of column '{}'. {}",
        (*drawn)->field.name,
        plan_->maps > 0
            ? "For fresh ones, cache() first; if a mapped function draws nothing, pass it "
              "random=False"
            : fmt::format(
                  "For fresh ones, write decode_image('{0}').cache().decode_image('{0}', ...)",
                  (*drawn)->field.name)));
  }
  return wrap(dataset::extend_plan(*plan_, dataset::recipe::Cache{}));
}

std::string Dataset::serialize() const {
  return dataset::recipe::encode(plan_->recipe);
}

Dataset Dataset::deserialize(std::string_view bytes) {
  const dataset::recipe::Recipe recipe = dataset::recipe::decode(bytes);
  Plan plan = dataset::open_plan(recipe.reader);
  if (plan.recipe.fingerprint != recipe.fingerprint) {
    fail<DataError>("the files of '{}' have changed since the dataset was made; make it again",
                    plan.source->manifest().title);
  }
  for (const dataset::recipe::Verb& verb : recipe.verbs) plan = dataset::extend_plan(plan, verb);
  return wrap(std::move(plan));
}

Dataset read_parquet(const std::vector<std::string>& paths, const ParquetOptions& options) {
  return read<dataset::recipe::ReadParquet>(paths, options);
}

Dataset read_mds(const std::vector<std::string>& paths, const MdsOptions& options) {
  return read<dataset::recipe::ReadMds>(paths, options);
}

Dataset read_webdataset(const std::vector<std::string>& paths, const WebDatasetOptions& options) {
  return read<dataset::recipe::ReadWebDataset>(paths, options);
}

Dataset from_arrow(ArrowArrayStream* stream) {
  return wrap(dataset::open_plan(dataset::recipe::FromArrow{formats::arrow_to_parquet(stream)}));
}

Dataset from_arrays(const Schema& schema, const std::vector<Buffer>& values) {
  return wrap(dataset::open_plan(dataset::recipe::FromArrays{schema, values}));
}

Dataset read_images(const std::string& root, const ImageFolderOptions& options) {
  return wrap(
      dataset::open_plan(dataset::recipe::ReadImages{storage::absolute_path(root), options}));
}

Dataset read_idx(const std::string& images, const IdxOptions& options) {
  dataset::recipe::ReadIdx reader{storage::absolute_path(images), options};
  if (options.labels) reader.options.labels = storage::absolute_path(*options.labels);
  return wrap(dataset::open_plan(reader));
}

}  // namespace headrace
