#pragma once

#include "dataset/node.h"
#include "headrace/dataset.h"

namespace headrace::dataset {

NodePtr pad_node(const NodePtr& input, int64_t length, const PadOptions& options);

}  // namespace headrace::dataset
