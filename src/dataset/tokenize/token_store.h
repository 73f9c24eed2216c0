#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "dataset/tokenize/token_piece.h"

namespace headrace::dataset {

/// The tokens of all rows of a dataset.
struct TokenStore {
  std::vector<int64_t> piece_starts;  ///< The first id of each piece, then the row count.
  std::vector<TokenPiece> pieces;

  /// Returns a row's piece, and its place there.
  [[nodiscard]] std::pair<const TokenPiece*, int64_t> find(int64_t id) const {
    const auto start = std::ranges::upper_bound(piece_starts, id) - 1;
    return {&pieces[start - piece_starts.begin()], id - *start};
  }

  [[nodiscard]] TokenPiece::Totals totals() const {
    TokenPiece::Totals all;
    for (const TokenPiece& piece : pieces) {
      all.rows += piece.totals().rows;
      all.tokens += piece.totals().tokens;
      all.unlabelled_rows += piece.totals().unlabelled_rows;
      all.hash += piece.totals().hash;
    }
    return all;
  }
};

}  // namespace headrace::dataset
