#pragma once

#include <cstdint>

namespace headrace::loader {

/// Estimates how many ranks run on this host, this process included, for launchers that do not say.
/// It looks only at this process's siblings and children, so no other rank has to take part.
///
/// `mp.spawn` and shell loops start ranks as siblings whose command lines differ only in numbers.
/// Lightning's rank 0 starts the others as its children, each with its LOCAL_RANK.
int64_t count_rank_processes();

}  // namespace headrace::loader
