#include "dataset/plan.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "core/field_lookup.h"
#include "dataset/decode_image.h"
#include "dataset/program.h"
#include "dataset/stack.h"
#include "formats/cycled_source.h"
#include "formats/idx.h"
#include "formats/image_folder.h"
#include "formats/parquet.h"
#include "image/pipeline.h"

namespace headrace {
namespace {

/// Finds a plan's columns by name, stacked ones too.
class Names {
 public:
  explicit Names(const Plan& plan) : plan_(plan) {
    for (const auto* nodes : {&plan.stacked, &plan.columns}) {
      for (const NodePtr& node : *nodes) nodes_[node->field.name] = node;
    }
  }

  NodePtr operator[](const std::string& name) const {
    const auto found = nodes_.find(name);
    return found != nodes_.end() ? found->second
                                 : plan_.columns[field_index(schema_of(plan_.columns), name)];
  }

  std::vector<NodePtr> operator[](const std::vector<std::string>& names) const {
    std::vector<NodePtr> nodes;
    nodes.reserve(names.size());
    for (const std::string& name : names) nodes.push_back((*this)[name]);
    return nodes;
  }

 private:
  const Plan& plan_;
  std::map<std::string, NodePtr> nodes_;
};

void replace(Plan& plan, const NodePtr& old_node, const NodePtr& new_node) {
  std::ranges::replace(plan.columns, old_node, new_node);
  std::ranges::replace(plan.stacked, old_node, new_node);
}

void apply_verb(Plan& plan, const recipe::Select& select) {
  if (select.columns.empty()) fail<ArgumentError>("select needs at least one column");
  std::set<std::string> seen;
  for (const std::string& name : select.columns) {
    if (!seen.insert(name).second) fail<ArgumentError>("select names '{}' twice", name);
  }
  plan.columns = Names(plan)[select.columns];
  plan.stacked.clear();
}

void apply_verb(Plan& plan, const recipe::Stack& stack) {
  const std::vector<NodePtr> inputs = Names(plan)[stack.columns];
  const NodePtr node = stack_node(stack.name, inputs, stack.dtype);
  const std::set<NodePtr> consumed(inputs.begin(), inputs.end());
  std::vector<NodePtr> kept;
  for (const NodePtr& column : plan.columns) {
    if (!consumed.contains(column) && column->field.name == stack.name) {
      fail<ArgumentError>("there is a column '{}' already; give the stack another name",
                          stack.name);
    }
    (consumed.contains(column) ? plan.stacked : kept).push_back(column);
  }
  kept.push_back(node);
  plan.columns = std::move(kept);
}

void apply_verb(Plan& plan, const recipe::Cast& cast) {
  const NodePtr input = Names(plan)[cast.column];
  replace(plan, input, cast_node(input, cast.dtype));
}

void apply_verb(Plan& plan, const recipe::DecodeImage& decode) {
  const NodePtr input = Names(plan)[decode.column];
  int64_t& draws = plan.random_transforms[decode.column];
  const NodePtr node = decode_image_node(input, decode.steps, draws, recipe::encode(decode.steps));
  if (image::Pipeline(decode.steps).random()) ++draws;
  replace(plan, input, node);
}

void apply_verb(Plan& plan, const recipe::Cache& /*cache*/) {
  auto stored = std::make_shared<Plan>(plan);
  stored->columns.insert(stored->columns.end(), plan.stacked.begin(), plan.stacked.end());
  int index = 0;
  for (auto* nodes : {&plan.columns, &plan.stacked}) {
    for (NodePtr& node : *nodes) {
      node = std::make_shared<Node>(Node{.field = node->field,
                                         .cell_bytes = node->cell_bytes,
                                         .signature = node->signature,
                                         .source_column = index++});
    }
  }
  plan.cached = std::move(stored);
  plan.lengths.clear();
}

void set_length(Plan& plan, int64_t rows) {
  plan.source = cycled_source(plan.source, rows);
  plan.lengths.push_back(rows);
}

void apply_verb(Plan& plan, const recipe::Repeat& repeat) {
  const int64_t rows = plan.source->manifest().rows();
  const int64_t most = (int64_t{1} << 60) / std::max<int64_t>(rows, 1);
  if (repeat.times < 1 || repeat.times > most) {
    fail<ArgumentError>("repeat takes from 1 to {} times, not {}", most, repeat.times);
  }
  set_length(plan, rows * repeat.times);
}

void apply_verb(Plan& plan, const recipe::Limit& limit) {
  if (limit.rows < 0) fail<ArgumentError>("limit takes 0 rows or more, not {}", limit.rows);
  set_length(plan, std::min(limit.rows, plan.source->manifest().rows()));
}

Plan plan_over(std::shared_ptr<const Source> source) {
  Plan plan{.source = std::move(source)};
  const Manifest& manifest = plan.source->manifest();
  for (int i = 0; i < std::ssize(manifest.schema); ++i) {
    const Field& field = manifest.schema[i];
    plan.columns.push_back(
        std::make_shared<Node>(Node{.field = field,
                                    .cell_bytes = manifest.cell_bytes[i],
                                    .signature = field.name,
                                    .value_widths = {plan.source->value_width(i)},
                                    .source_column = i}));
  }
  return plan;
}

Plan open(const recipe::ReadParquet& reader) {
  return plan_over(
      open_parquet(find_files(reader.paths, reader.options.storage), reader.options.columns));
}

Plan open(const recipe::ReadImages& reader) {
  ImageFolder folder =
      open_image_folder(reader.root, reader.options.classes, reader.options.storage);
  Plan plan = plan_over(std::move(folder.source));
  plan.classes = std::move(folder.classes);
  return plan;
}

Plan open(const recipe::ReadIdx& reader) {
  Plan plan = plan_over(open_idx(reader.images, reader.options.labels, reader.options.storage));
  if (reader.options.labels && plan.columns[1]->field.dtype < DType::kFloat16) {
    apply_verb(plan, recipe::Cast{"label", DType::kInt64});
  }
  apply_verb(plan, recipe::Cache{});  // A gzip stream has no cheap way into its middle.
  return plan;
}

}  // namespace

Plan open_plan(const recipe::Reader& reader) {
  Plan plan = std::visit([](const auto& held) { return open(held); }, reader);
  plan.recipe = {.reader = reader, .fingerprint = plan.source->manifest().fingerprint};
  return plan;
}

Plan extend_plan(const Plan& plan, const recipe::Verb& verb) {
  Plan next = plan;
  std::visit([&](const auto& held) { apply_verb(next, held); }, verb);
  next.recipe.verbs.push_back(verb);
  return next;
}

}  // namespace headrace
