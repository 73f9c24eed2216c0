#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "preview/row_sample.h"
#include "preview/tile.h"

namespace headrace::preview {

/// All that a sheet shows of one row.
struct Card {
  int64_t id = 0;
  std::string caption;
  std::vector<Tile> tiles;          ///< Those of each panel, draw after draw.
  std::vector<std::string> titles;  ///< One for each tile, which may be empty.
};

/// `place` says where the row is stored. Throws DataError if any of its draws is bad.
Card read_card(int64_t id, const std::string& place, const RowSample::Draw& draw, int draws,
               const ShownColumns& shown, int side);

}  // namespace headrace::preview
