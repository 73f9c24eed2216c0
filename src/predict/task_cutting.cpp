#include "predict/task_cutting.h"

#include <algorithm>
#include <cmath>

namespace headrace::predict {
namespace {

int64_t tenth_of_rows(const formats::Manifest& manifest) {
  return std::max<int64_t>(manifest.rows() / 10, 1);
}

/// Small tasks lose less work, and large ones make fewer files. By the square root, both the rows
/// of a task and the number of tasks grow slowly: a million rows make 63 tasks, and 10^10 make
/// 6250.
int64_t wanted_rows(const formats::Manifest& manifest) {
  constexpr int64_t kMaxTaskBytes = 256 * kMiB;
  const auto root = static_cast<int64_t>(std::sqrt(static_cast<double>(manifest.rows())));
  const int64_t by_bytes = kMaxTaskBytes / std::max<int64_t>(manifest.row_bytes, 1);
  return std::max<int64_t>(std::min({tenth_of_rows(manifest), 16 * root, by_bytes}), 1);
}

}  // namespace

std::vector<Range> cut_tasks(const Plan& plan) {
  const formats::Manifest& manifest = plan.source->manifest();
  if (manifest.rows() == 0) return {Range{}};
  const int64_t wanted = wanted_rows(manifest);
  // To start within a block, a reader may have to pass over all rows before that place. So such a
  // block is cut into as few tasks as can be.
  const bool enters_blocks = manifest.random_access || plan.holds_rows;
  const int64_t most = enters_blocks ? wanted : tenth_of_rows(manifest);
  std::vector<Range> tasks;
  for (int64_t block = 0; block < manifest.blocks(); ++block) {
    const Range ids = manifest.block_ids(block);
    if (!tasks.empty() && tasks.back().size() + ids.size() <= wanted) {
      tasks.back().end = ids.end;
      continue;
    }
    const int64_t parts = divide_up(ids.size(), most);
    for (int64_t index = 0; index < parts; ++index) {
      const Range part = even_part(ids.size(), parts, index);
      tasks.push_back({ids.begin + part.begin, ids.begin + part.end});
    }
  }
  return tasks;
}

}  // namespace headrace::predict
