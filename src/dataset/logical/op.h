#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "storage/listing/file_list.h"

namespace headrace {
struct Plan;
}

namespace headrace::dataset {

using Json = nlohmann::json;

class Op;
using OpPtr = std::shared_ptr<const Op>;

/// Returns the files that a reader is to open in place of those that it has.
using FileEdit = std::function<storage::FileListPtr(const storage::FileListPtr&)>;

/// One call of a reader or a verb, with its arguments. Immutable. See "define_op.h".
class Op {
 public:
  virtual ~Op() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Throws ArgumentError if the arguments cannot leave this process.
  [[nodiscard]] virtual Json arguments() const = 0;

  /// Changes `plan`, which is empty for a reader. Returns the same call, with whatever it has worked
  /// out and wants to keep, such as the files that it found.
  virtual OpPtr apply(Plan& plan) const = 0;

  [[nodiscard]] virtual OpPtr with_files(const FileEdit& edit) const = 0;
};

/// The calls that made a dataset.
struct LogicalPlan {
  OpPtr reader;
  std::vector<OpPtr> verbs;

  // Opening the plan again checks each of these that is not empty.
  std::string fingerprint;        ///< Of the reader's rows.
  std::string final_fingerprint;  ///< Of the rows after all verbs.

  /// Returns the same calls, on the files that `edit` gives for each reader in turn.
  [[nodiscard]] LogicalPlan with_files(const FileEdit& edit) const;
};

}  // namespace headrace::dataset
