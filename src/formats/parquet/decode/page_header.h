#pragma once

#include <cstdint>
#include <optional>

#include "core/column/cells.h"

namespace headrace::formats {

/// What reading needs of a page's header. Encodings are numbers of parquet::Encoding.
struct PageHeader {
  enum class Type : uint8_t { kData, kDataV2, kDictionary, kOther };

  Type type = Type::kOther;
  int64_t header_bytes = 0;
  int32_t stored_bytes = -1;
  int32_t content_bytes = -1;  ///< Once it is decompressed.
  std::optional<uint32_t> checksum;
  int32_t levels = -1;  ///< For a dictionary, its entries.
  int32_t encoding = -1;

  // Only version 1 has these.
  int32_t definition_encoding = -1;
  int32_t repetition_encoding = -1;

  // Only version 2 has these. It never compresses its levels.
  int32_t definition_bytes = 0;
  int32_t repetition_bytes = 0;
  bool compressed = true;
};

/// Returns nothing if the header goes on past `bytes`. Damage throws a parquet::ParquetException.
std::optional<PageHeader> parse_page_header(Cell bytes);

}  // namespace headrace::formats
