#pragma once

#include <cstdint>
#include <string>

#include "dataset/files/named_files.h"
#include "dataset/plan.h"
#include "headrace/fields.h"

// What can be learnt from a column of file names without reading the files.
namespace headrace::dataset {

struct FileSample {
  int64_t mean_bytes = 0;
  bool remote = false;                  ///< Whether any of the files is in a remote store.
  std::vector<std::string> live_hosts;  ///< The origins of the URLs that gave a file.
};
HEADRACE_FIELDS(FileSample, mean_bytes, remote, live_hosts)

/// Looks up the files of a few rows, from several places in the plan.
FileSample sample_named_files(const Plan& plan, const NodePtr& names, const NamedFiles& files);

/// Looks up the files of all rows, and returns a hash of their paths, sizes and times.
std::string identify_named_files(const Plan& plan, const NodePtr& names, const NamedFiles& files);

}  // namespace headrace::dataset
