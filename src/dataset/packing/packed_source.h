#pragma once

#include <cstddef>
#include <vector>

#include "dataset/packing/pack_index.h"
#include "formats/source.h"

namespace headrace::dataset {

/// How one column of lists is packed. Each value is the bytes of one number of `field`.
struct PackedColumn {
  Field field;
  std::vector<std::byte> pad;
  std::vector<std::byte> separator;  ///< Empty if there is none.

  /// Whether each document's first item becomes `pad`, so that nothing learns to predict it.
  bool masks_first = false;

  /// Whether the separator becomes `pad` after an item that is.
  bool masks_separator = false;
};

/// The packs of `origin`, all of whose columns are lists. Its columns are `columns`, and then
/// "position_ids" and "segment_ids". It has random access if `origin` has.
formats::SourcePtr packed_source(formats::SourcePtr origin, const PackRule& rule, PackIndex index,
                                 std::vector<PackedColumn> columns);

}  // namespace headrace::dataset
