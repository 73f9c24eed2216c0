#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/arithmetic.h"
#include "dataset/plan.h"
#include "headrace/adapter/predict.h"

namespace headrace::predict {

/// All that decides the rows of a part, as hashes that are the same in every program. Each part has
/// it in its footer, so a folder needs no other record.
struct Provenance {
  Provenance() = default;
  Provenance(const Plan& plan, std::span<const Range> ranges, const PredictOptions& options);

  /// Returns nothing for a text that `to_note` has not made.
  static std::optional<Provenance> from_note(std::string_view note);
  [[nodiscard]] std::string to_note() const;

  /// Says in words what else `stored` was made from. It is empty if only the model may differ.
  [[nodiscard]] std::string difference_to(const Provenance& stored) const;

  std::string data;   ///< The names and sizes of the files, or the values in memory.
  std::string files;  ///< The places of the files, and the times at which they were written.
  std::string verbs;
  std::string tasks;
  std::string id_column;
  std::string function;
  std::string config;
  std::string weights;  ///< Only a worker knows them. It is empty for a function without any.
  ModelInputs inputs;   ///< Those of all workers so far.
};

}  // namespace headrace::predict
