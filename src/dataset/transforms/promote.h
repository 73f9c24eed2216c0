#pragma once

#include "dataset/node.h"

namespace headrace::dataset {

/// Returns the values of `input` as `wider`, a field that `formats::promote` gave for it.
NodePtr promoted_node(NodePtr input, const Field& wider);

}  // namespace headrace::dataset
