#pragma once

#include <memory>
#include <string>

#include "dataset/files/name_scan.h"

namespace headrace::dataset {

/// Returns the transform that reads the file which each row of `names`, a column of `plan`, names.
std::shared_ptr<const Transform> file_loader(const Plan& plan, NodePtr names,
                                             std::shared_ptr<const NamedFiles> files, bool remote);

}  // namespace headrace::dataset
