#pragma once

#include <cstdint>

namespace headrace::dataset {

/// What a shuffle or a row store may use.
struct Resources {
  int64_t memory_bytes;
  int64_t private_bytes;  ///< The part of that for rows of which every rank would hold a copy.
  int threads;            ///< For this rank's own work.
  int shared_threads;     ///< For work that it does for all ranks of the host.
};

}  // namespace headrace::dataset
