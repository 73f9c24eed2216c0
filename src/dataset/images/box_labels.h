#pragma once

#include "dataset/node.h"

namespace headrace::dataset {

/// Keeps those items of each row of `labels` whose box is kept. `kept` is a list of bool. Throws
/// ArgumentError if the labels are no lists.
NodePtr kept_labels_node(const NodePtr& labels, const NodePtr& kept);

}  // namespace headrace::dataset
