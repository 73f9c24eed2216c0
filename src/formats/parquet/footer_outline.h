#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/column/cells.h"

namespace headrace::formats {

/// What must be known of a footer before Arrow parses it. It accepts any bytes, and leaves other
/// damage for Arrow to find.
class FooterOutline {
 public:
  /// `footer` must outlive the outline.
  explicit FooterOutline(Cell footer);

  /// Whether the schema has over `kMaxNesting` levels. Arrow builds its tree by recursion without a
  /// limit.
  [[nodiscard]] bool too_deep() const { return too_deep_; }

  /// Arrow's form of a footer takes ten times its bytes, so a large one is parsed in parts. Each is
  /// a whole footer that has the next few row groups. There is at least one.
  [[nodiscard]] int64_t parts() const { return std::max<int64_t>(std::ssize(parts_), 1); }
  [[nodiscard]] std::vector<std::byte> part(int64_t index) const;

 private:
  struct Part {
    Cell bytes;
    uint32_t row_groups = 0;
  };

  void join_into_parts(const std::vector<Cell>& row_groups);

  Cell before_;  ///< Up to the list of row groups, or all of a footer that is not cut.
  Cell after_;
  std::vector<Part> parts_;
  bool too_deep_ = false;
};

}  // namespace headrace::formats
