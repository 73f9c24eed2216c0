#pragma once

#include <vector>

#include "dataset/node.h"
#include "formats/dictionary.h"

namespace headrace::dataset {

/// Transforms that follow each other on one column, and that run once for each entry of a
/// dictionary in place of once for each row. Immutable.
class DictionaryChain {
 public:
  /// Each node is the only input of the next, and the last is not ragged.
  explicit DictionaryChain(std::vector<NodePtr> nodes) : nodes_(std::move(nodes)) {}

  /// Fills the last node's column. It returns false if a row has a gap or would fail, and the
  /// caller must then run the transforms on the rows, which say so in their usual way.
  [[nodiscard]] bool compute(const formats::DictionaryColumn& input, Column& out,
                             const RowContext& rows) const;

 private:
  [[nodiscard]] formats::Dictionary::Results results_for(const formats::Dictionary& dictionary,
                                                         const RowContext& rows) const;

  std::vector<NodePtr> nodes_;
};

}  // namespace headrace::dataset
