#include "dataset/verbs/map.h"
#include "core/fail.h"
#include "core/fingerprint.h"
#include "dataset/logical/define_op.h"
#include "dataset/map/call.h"
#include "dataset/transforms/carried_nulls.h"
#include "dataset/verbs/pad.h"

namespace headrace::dataset {

namespace {

std::string token_for(const MapOptions& options) {
  return options.version ? Fingerprint().add("version").add(*options.version).hex()
                         : random_fingerprint();
}

}  // namespace

Map Map::of(const BatchFunction& function, const MapOptions& options) {
  return {.options = options, .token = token_for(options), .function = {function}};
}

Map Map::of(const MapProgram& program, const MapOptions& options) {
  Map map{options, program.payload, program.processes, token_for(options)};
  if (program.socket >= 0) {
    map.socket.value =
        std::make_shared<storage::FileDescriptor>(program.socket, "the socket of a map");
  }
  return map;
}

void Map::apply(Plan& plan) {
  for (NodePtr& input : plan.columns) {
    require_unpadded("map", input->field);
    const auto carried = input->after_shuffle ? std::nullopt : split_nulls(input, *plan.source);
    if (carried) input = joined_nulls(*carried, /*after_shuffle=*/true);
  }
  plan.columns = nodes_over(plan.columns, plan.maps++, /*takes_nulls=*/false, "mapped function");
  plan.hidden.clear();
  if (options.version) plan.categories += token;
}

void Map::check_storable() const {
  if (!payload.empty()) return;
  fail<ArgumentError>(
      "this dataset maps a function that cannot leave its process; make the dataset in the "
      "process that reads it");
}

HEADRACE_OP(Map)

}  // namespace headrace::dataset

namespace headrace {

Dataset Dataset::map(const RowFunction& function, const MapOptions& options) const {
  if (!function) fail<ArgumentError>("map needs a function");
  return map_batches(dataset::row_by_row(function, options.schema), options);
}

Dataset Dataset::map_batches(const BatchFunction& function, const MapOptions& options) const {
  if (!function) fail<ArgumentError>("map_batches needs a function");
  return dataset::extend_with(*this, dataset::Map::of(function, options));
}

Dataset Dataset::map_in_processes(const MapProgram& program, const MapOptions& options) const {
  return dataset::extend_with(*this, dataset::Map::of(program, options));
}

}  // namespace headrace
