#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "dataset/recipe.h"
#include "dataset/transform.h"

namespace headrace {

/// What a `Dataset` holds: a graph of columns over a source.
struct Plan {
  std::shared_ptr<const Source> source;  ///< The files, as `repeat` and `limit` show them.

  /// Set by `cache()`: what is stored. Nodes without a transform then refer to this plan's
  /// `columns`, not to the source's.
  std::shared_ptr<const Plan> cached;
  std::vector<int64_t> lengths;  ///< That those two verbs have given the rows since then, in turn.

  std::vector<NodePtr> columns;
  std::vector<NodePtr> stacked;  ///< Out of the schema, but still open to later verbs.
  std::map<std::string, int64_t> random_transforms;  ///< How many each column has had.
  std::vector<std::string> classes;
  recipe::Recipe recipe;
};

/// The plan of a reader. Its paths are absolute.
Plan open_plan(const recipe::Reader& reader);

/// `plan` with one more verb.
Plan extend_plan(const Plan& plan, const recipe::Verb& verb);

}  // namespace headrace
