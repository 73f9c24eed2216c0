#pragma once

#include <memory>

#include "headrace/batch.h"
#include "headrace/nested.h"

namespace headrace {

/// Makes the cells of a `Kind::kNested` column, such as a mapped function gives, from their tokens.
class NestedBuilder {
 public:
  NestedBuilder();
  NestedBuilder(const NestedBuilder&) = delete;
  NestedBuilder& operator=(const NestedBuilder&) = delete;
  ~NestedBuilder();

  /// Copies the token into the open cell, which closes when its value is complete. Throws DataError
  /// if lists and maps nest over 128 levels deep, or if a text or an array is over 2 GiB.
  void add(const NestedToken& token);

  /// Returns the closed cells, drops an open one, and starts afresh.
  Column finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace headrace
