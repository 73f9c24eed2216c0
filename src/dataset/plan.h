#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "dataset/logical_plan.h"
#include "dataset/node.h"

namespace headrace {

/// What a `Dataset` holds: a graph of columns over a source.
struct Plan {
  std::shared_ptr<const formats::Source>
      source;  ///< The files, as `repeat`, `limit` and `split` show them.

  /// Set by `cache()`: what is stored. Nodes without a transform then refer to this plan's
  /// `columns`, not to the source's.
  std::shared_ptr<const Plan> cached;

  /// What those three verbs have done to the rows since then, in turn.
  std::vector<std::function<formats::SourcePtr(formats::SourcePtr)>> views;

  std::vector<dataset::NodePtr> columns;
  std::vector<dataset::NodePtr> hidden;  ///< Out of the schema, but still open to later verbs.
  std::map<std::string, int64_t> random_transforms;  ///< How many each column has had.
  int64_t maps = 0;
  std::vector<std::string> classes;
  dataset::recipe::Recipe recipe;
};

}  // namespace headrace

namespace headrace::dataset {

/// Hidden columns too. Throws an ArgumentError that lists the names there are.
NodePtr column_named(const Plan& plan, const std::string& name);

/// The plan of a reader. Its paths are absolute.
Plan open_plan(const recipe::Reader& reader);

/// `plan` with one more verb.
Plan extend_plan(const Plan& plan, const recipe::Verb& verb);

}  // namespace headrace::dataset
