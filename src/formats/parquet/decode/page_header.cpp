#include "formats/parquet/decode/page_header.h"

#include <parquet/exception.h>

#include <array>

#include "formats/parquet/thrift_reader.h"

namespace headrace::formats {
namespace {

/// The numbers of a struct by their ids, with a bool as 0 or 1. A missing one is negative.
using HeaderFields = std::array<int32_t, 8>;
constexpr HeaderFields kNoFields = {-1, -1, -1, -1, -1, -1, -1, -1};

bool read_number(ThriftReader& thrift, int id, int type, HeaderFields& fields) {
  constexpr int kFlagField = 7;  // It is the only bool that is read.
  const bool boolean = type == ThriftReader::kTrue || type == ThriftReader::kFalse;
  if (id < 0 || id > kFlagField || (id == kFlagField ? !boolean : type != ThriftReader::kI32))
    return false;
  fields[id] = boolean ? ThriftReader::kFalse - type : thrift.read_i32();
  return true;
}

}  // namespace

std::optional<PageHeader> parse_page_header(Cell bytes) {
  constexpr int kChecksumField = 4;
  constexpr int kFirstKindField = 5;  // Each type of page has a struct, in the order of the types.
  constexpr std::array kTypes = {PageHeader::Type::kData, PageHeader::Type::kOther,
                                 PageHeader::Type::kDictionary, PageHeader::Type::kDataV2};
  ThriftReader thrift(bytes);
  PageHeader header;
  HeaderFields page = kNoFields;
  std::array kinds = {kNoFields, kNoFields, kNoFields, kNoFields};
  thrift.read_struct([&](int id, int type) {
    const int kind = id - kFirstKindField;
    if (id == kChecksumField && type == ThriftReader::kI32) {
      header.checksum = thrift.read_i32();
    } else if (type == ThriftReader::kStruct && kind >= 0 && kind < std::ssize(kinds)) {
      thrift.read_struct([&](int inner_id, int inner_type) {
        return read_number(thrift, inner_id, inner_type, kinds[kind]);
      });
    } else {
      return read_number(thrift, id, type, page);
    }
    return true;
  });
  if (thrift.ran_out() && !thrift.too_deep()) return std::nullopt;
  header.header_bytes = std::ssize(bytes) - std::ssize(thrift.rest());
  header.content_bytes = page[2];
  header.stored_bytes = page[3];
  if (page[1] >= 0 && page[1] < std::ssize(kTypes)) header.type = kTypes[page[1]];
  if (header.type != PageHeader::Type::kOther) {
    const HeaderFields& own = kinds[page[1]];
    header.levels = own[1];
    header.encoding = own[header.type == PageHeader::Type::kDataV2 ? 4 : 2];
    if (header.type == PageHeader::Type::kDataV2) {
      header.definition_bytes = own[5];
      header.repetition_bytes = own[6];
      header.compressed = own[7] != 0;
    } else {
      header.definition_encoding = own[3];
      header.repetition_encoding = own[4];
    }
  }
  if (thrift.too_deep() || page[1] < 0 || header.content_bytes < 0 || header.stored_bytes < 0 ||
      header.definition_bytes < 0 || header.repetition_bytes < 0 ||
      (header.type != PageHeader::Type::kOther && header.levels < 0)) {
    throw parquet::ParquetException("a page's header is not valid");
  }
  return header;
}

}  // namespace headrace::formats
