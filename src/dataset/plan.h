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
  std::shared_ptr<const Source> source;  ///< The files.

  /// Set by `cache()`: what is stored. Nodes without a transform then refer to this plan's
  /// `columns`, not to the source's.
  std::shared_ptr<const Plan> cached;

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
