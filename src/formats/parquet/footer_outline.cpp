#include "formats/parquet/footer_outline.h"

#include <algorithm>

#include "core/limits.h"
#include "formats/parquet/thrift_reader.h"

namespace headrace::formats {
namespace {

constexpr int kSchemaField = 2;
constexpr int kRowGroupsField = 4;
constexpr int kChildrenField = 5;

/// The schema is a flat list, in which each element says how many children it has. Its elements are
/// read as structs, whatever the list calls them.
bool schema_too_deep(ThriftReader& thrift) {
  std::vector<int32_t> open;  // How many children each open group still has to come.
  bool too_deep = false;
  thrift.read_list([&](int /*type*/) {
    int32_t children = 0;
    thrift.read_struct([&](int id, int type) {
      if (id != kChildrenField || type != ThriftReader::kI32) return false;
      children = thrift.read_i32();
      return true;
    });
    while (!open.empty() && open.back() == 0) open.pop_back();
    if (!open.empty()) --open.back();
    if (children > 0 && !too_deep) open.push_back(children);
    too_deep = too_deep || std::ssize(open) > kMaxNesting;
  });
  return too_deep;
}

}  // namespace

FooterOutline::FooterOutline(Cell footer) : before_(footer) {
  ThriftReader thrift(footer);
  std::vector<Cell> row_groups;
  Cell list;
  int lists = 0;
  thrift.read_struct([&](int id, int type) {
    if (type != ThriftReader::kList || (id != kSchemaField && id != kRowGroupsField)) return false;
    if (id == kSchemaField) {
      too_deep_ = schema_too_deep(thrift) || too_deep_;
      return true;
    }
    ++lists;
    const std::byte* const list_start = thrift.rest().data();
    thrift.read_list([&](int /*type*/) {
      const std::byte* const start = thrift.rest().data();
      thrift.skip(ThriftReader::kStruct);
      row_groups.emplace_back(start, thrift.rest().data());
    });
    list = {list_start, thrift.rest().data()};
    return true;
  });
  too_deep_ = too_deep_ || thrift.too_deep();
  if (lists != 1 || row_groups.empty() || thrift.ran_out()) return;
  before_ = footer.first(list.data() - footer.data());
  after_ = footer.subspan(before_.size() + list.size());
  join_into_parts(row_groups);
}

void FooterOutline::join_into_parts(const std::vector<Cell>& row_groups) {
  // Every part repeats the schema, which must stay a small share of the work.
  const size_t part_bytes = std::max<size_t>(128 * kKiB, 4 * (before_.size() + after_.size()));
  for (const Cell group : row_groups) {
    if (parts_.empty() || parts_.back().bytes.size() >= part_bytes)
      parts_.push_back({group.first(0)});
    Part& part = parts_.back();
    part = {{part.bytes.data(), part.bytes.size() + group.size()}, part.row_groups + 1};
  }
}

std::vector<std::byte> FooterOutline::part(int64_t index) const {
  std::vector<std::byte> footer(before_.begin(), before_.end());
  if (parts_.empty()) return footer;
  const Part& part = parts_[index];
  footer.push_back(std::byte{0xf0 | ThriftReader::kStruct});  // The length follows as a varint.
  for (uint32_t left = part.row_groups; left > 0; left >>= 7)
    footer.push_back(static_cast<std::byte>((left & 0x7f) | (left > 0x7f ? 0x80 : 0)));
  footer.insert(footer.end(), part.bytes.begin(), part.bytes.end());
  footer.insert(footer.end(), after_.begin(), after_.end());
  return footer;
}

}  // namespace headrace::formats
