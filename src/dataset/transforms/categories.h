#pragma once

#include <optional>

#include "dataset/node.h"

namespace headrace::dataset {

NodePtr lookup_node(const NodePtr& input, std::shared_ptr<const std::vector<Value>> vocabulary,
                    std::optional<int64_t> unknown);

NodePtr hash_node(const NodePtr& input, int64_t buckets);

}  // namespace headrace::dataset
