#pragma once

#include <cstdint>
#include <string>

#include "core/arithmetic.h"
#include "headrace/adapter/predict.h"
#include "headrace/fields.h"
#include "headrace/storage_options.h"

// What a worker asks its driver. The requests travel as keys of its group's key-value store.
namespace headrace::predict::request {

inline constexpr const char* kJoin = "join";        ///< Gets a `Welcome`.
inline constexpr const char* kWeights = "weights";  ///< Sets a `Model`.
inline constexpr const char* kTask = "task";        ///< Gets a `Task`.
inline constexpr const char* kDone = "done";        ///< Sets the `ParquetSummary` of its part.

struct Welcome {
  int64_t rank = 0;
  std::string folder;
  StorageOptions storage_options;
  std::string token;  ///< On a cluster, that of the driver's `StorageProbe`.
};
HEADRACE_FIELDS(Welcome, rank, folder, storage_options, token)

struct Model {
  std::string weights;
  ModelInputs inputs;
};
HEADRACE_FIELDS(Model, weights, inputs)

struct Task {
  Range ids;
  std::string path;
  std::string schema;  ///< The widest of the finished parts.
  std::string note;
};
HEADRACE_FIELDS(Task, ids, path, schema, note)

}  // namespace headrace::predict::request
