#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/io/decompressor.h"

namespace headrace::formats {

struct MdsColumn {
  std::string name;
  std::string encoding;
  std::optional<int64_t> bytes;  ///< This is unset if each sample states its own size.

  bool operator==(const MdsColumn&) const = default;
};

struct MdsFile {
  std::string name;  ///< Relative to the index, and never outside its folder.
  int64_t bytes = 0;
  std::map<std::string, std::string> hashes;
};

struct MdsShard {
  std::shared_ptr<const std::vector<MdsColumn>> columns;
  int64_t samples = 0;
  MdsFile raw;
  std::optional<MdsFile> zipped;
  Compression compression = Compression::kNone;  ///< The compression of `zipped`.
};

/// Returns the shards of an index.json. Throws a DataError that names `path`.
std::vector<MdsShard> parse_mds_index(std::string_view text, const std::string& path);

}  // namespace headrace::formats
