#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "formats/passed_over.h"
#include "formats/values/npy.h"

namespace headrace::formats {

/// What the pass over tar files learns about their members, apart from where they lie.
class MemberSurvey {
 public:
  PassedOver links;     ///< Symbolic links, and hard links whose target is not in the file.
  PassedOver nameless;  ///< Files whose names have no dot, and so no field.

  void add_array(const std::string& field, const NdArrayView& array);
  void merge(const MemberSurvey& other);

  /// Returns the shape that the field's arrays of this dtype and rank share, with `kAnyExtent`
  /// where they differ.
  [[nodiscard]] std::vector<int64_t> extents(const std::string& field,
                                             const NdArrayView& first) const;

  [[nodiscard]] std::string encode() const;
  static MemberSurvey decode(std::string_view bytes);

 private:
  void add_extents(const std::string& key, const std::vector<int64_t>& extents);

  std::map<std::string, std::vector<int64_t>> extents_;  ///< By field, dtype and rank.
};

}  // namespace headrace::formats
