#pragma once

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/listing/file_list.h"
#include "storage/local/file_region.h"

namespace headrace {
struct Plan;
}

namespace headrace::dataset {

using Json = nlohmann::json;

class Op;
using OpPtr = std::shared_ptr<const Op>;

/// Changes where the readers of a plan find their rows. A function that is not set changes nothing.
struct ReaderEdit {
  /// Returns the files that a reader is to open in place of those that it has.
  std::function<storage::FileListPtr(const storage::FileListPtr&)> files;

  /// Returns a part of a file from which an array can be mapped, so that it need not be stored.
  std::function<std::optional<storage::FileRegion>(const Buffer&)> region;
};

/// One call of a reader or a verb, with its arguments. Immutable. See "define_op.h".
class Op {
 public:
  virtual ~Op() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;

  /// Throws ArgumentError if the arguments cannot leave this process.
  [[nodiscard]] virtual Json arguments() const = 0;

  /// Changes `plan`, which is empty for a reader. Returns the same call, with whatever it has
  /// worked out and wants to keep, such as the files that it found.
  virtual OpPtr apply(Plan& plan) const = 0;

  [[nodiscard]] virtual OpPtr edited(const ReaderEdit& edit) const = 0;
};

/// The calls that made a dataset.
struct LogicalPlan {
  OpPtr reader;
  std::vector<OpPtr> verbs;

  // Opening the plan again checks each of these that is not empty.
  std::string fingerprint;        ///< Of the reader's rows.
  std::string final_fingerprint;  ///< Of the rows after all verbs.

  /// Returns the reader, and then the verbs.
  [[nodiscard]] std::vector<OpPtr> ops() const;

  /// Returns the same calls, with `edit` applied to each reader in turn.
  [[nodiscard]] LogicalPlan edited(const ReaderEdit& edit) const;
};

/// Applies `edit` to each of the plans. Those that share a reader go on sharing it.
void edit_plans(std::span<LogicalPlan> plans, const ReaderEdit& edit);

}  // namespace headrace::dataset
