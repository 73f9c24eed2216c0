#include "core/fail.h"
#include "dataset/logical/define_op.h"
#include "dataset/map/call.h"
#include "dataset/row_filter.h"
#include "dataset/transforms/conditions.h"
#include "dataset/transforms/stack.h"
#include "dataset/verbs/map.h"
#include "headrace/warning.h"

namespace headrace::dataset {

namespace {

void warn_of_random_boxes(const Plan& plan, const Node& node) {
  const ImageColumn* const known = plan.image_column(node.field.name);
  if (known == nullptr || known->role != ImageColumn::Role::kBoxes || !known->random_geometry)
    return;
  warn(
      fmt::format("filter judges one random draw of the boxes in column '{}', and the rows that it "
                  "keeps get other draws, which may leave them no box. Filter before decode_image, "
                  "or name the columns that the function needs in columns=",
                  node.field.name));
}

}  // namespace

struct Filter {
  Filters conditions;
  std::optional<Map> function;  ///< If set, it decides in place of the conditions.
  FilterOptions options;

  void apply(Plan& plan) {
    if (!function) {
      if (conditions.empty()) return;
      filter_rows(plan, {conditions_node(plan, conditions), options.skip_bad_rows});
      return;
    }
    std::vector<NodePtr> inputs = options.columns ? plan.named(*options.columns) : plan.columns;
    if (inputs.empty()) fail<ArgumentError>("filter's columns is empty");
    for (NodePtr& input : inputs) {
      if (!plan.replaying) warn_of_random_boxes(plan, *input);
      if (input->field.dtype == DType::kBFloat16) input = cast_node(input, DType::kFloat32);
    }
    // Its seeds differ from those of every map, and leave the seeds of later maps as they are.
    const NodePtr test = function
                             ->nodes_over(inputs, -1 - std::ssize(plan.logical.verbs),
                                          /*takes_nulls=*/true, "filter's function")
                             .at(0);
    filter_rows(plan, {.test = test,
                       .skip_bad_rows = options.skip_bad_rows,
                       .in_order = function->processes == 0,
                       .computable = !function->payload.empty() || function->function.value ||
                                     function->socket.value});
  }
};
HEADRACE_FIELDS(Filter, conditions, function, options)
HEADRACE_OP(Filter)

namespace {

MapOptions test_options(const FilterOptions& options) {
  return {.schema = {{.name = "keep", .dtype = DType::kBool}},
          .random = false,
          .version = options.version};
}

}  // namespace

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::filter(const Filters& conditions, const FilterOptions& options) const {
  return dataset::extend_with(*this, dataset::Filter{.conditions = conditions, .options = options});
}

Dataset Dataset::filter_rows(const RowPredicate& keep, const FilterOptions& options) const {
  if (!keep) fail<ArgumentError>("filter_rows needs a function");
  const MapOptions test = dataset::test_options(options);
  const auto call = [keep](const Batch& row, uint64_t /*seed*/, std::span<Column> out) {
    out[0].values.as<bool>()[0] = keep(row);
  };
  return dataset::extend_with(
      *this,
      dataset::Filter{.function = dataset::Map::of(dataset::row_by_row(call, test.schema), test),
                      .options = options});
}

Dataset Dataset::filter_in_processes(const MapProgram& program,
                                     const FilterOptions& options) const {
  return dataset::extend_with(
      *this, dataset::Filter{.function = dataset::Map::of(program, dataset::test_options(options)),
                             .options = options});
}

}  // namespace headrace
