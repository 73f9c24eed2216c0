#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "dataset/logical/plan_json.h"
#include "dataset/map/process_pool.h"
#include "dataset/plan.h"
#include "headrace/map.h"

namespace headrace::dataset {

/// A user's function. `filter` holds one too.
struct Map {
  MapOptions options;
  std::string payload;
  std::optional<int64_t> processes;

  /// Stands for the function in the host cache. It is random unless the function has a version,
  /// since nothing else tells when its code has changed.
  std::string token;

  Transient<BatchFunction> function;
  Transient<std::shared_ptr<storage::FileDescriptor>> socket;
  Transient<std::shared_ptr<MapProcessPool>> pool;

  static Map of(const BatchFunction& function, const MapOptions& options);
  static Map of(const MapProgram& program, const MapOptions& options);

  /// Returns the columns that the function makes of `inputs`. `index` keeps its seeds apart from
  /// those of other functions. With `takes_nulls` it is called for rows with nulls too. Errors
  /// call it `title`.
  std::vector<NodePtr> nodes_over(const std::vector<NodePtr>& inputs, int64_t index,
                                  bool takes_nulls, const std::string& title);

  void apply(Plan& plan);
  void check_storable() const;
};
HEADRACE_FIELDS(Map, options, payload, processes, token, function, socket, pool)

}  // namespace headrace::dataset
