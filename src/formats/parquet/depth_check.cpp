#include "formats/parquet/depth_check.h"

#include <algorithm>
#include <vector>

#include "core/limits.h"

namespace headrace::formats {
namespace {

/// Walks a footer in Thrift's compact encoding. The schema is a flat list, in which each element
/// says how many children it has.
class FooterWalk {
 public:
  explicit FooterWalk(Cell bytes) : rest_(bytes) {}

  bool too_deep() {
    pass_struct(Place::kFooter, 0);
    return too_deep_;
  }

 private:
  enum Type : uint8_t {
    kTrue = 1,
    kFalse,
    kByte,
    kI16,
    kI32,
    kI64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct,
    kUuid
  };
  enum class Place : uint8_t { kFooter, kSchema, kOther };
  static constexpr int16_t kSchemaField = 2;
  static constexpr int16_t kChildrenField = 5;

  /// Returns zero past the end of the footer, which closes every open struct.
  uint8_t byte() {
    const auto value = rest_.empty() ? std::byte{0} : rest_.front();
    skip(1);
    return static_cast<uint8_t>(value);
  }

  void skip(uint64_t bytes) { rest_ = rest_.subspan(std::min<uint64_t>(bytes, rest_.size())); }

  /// Returns the low 32 bits of a varint, as Thrift does for lengths and counts.
  uint32_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 70; shift += 7) {
      const uint8_t part = byte();
      value |= uint64_t{part & 0x7fU} << shift;
      if (part < 0x80) break;
    }
    return static_cast<uint32_t>(value);
  }

  int32_t zigzag() {
    const uint32_t value = varint();
    return static_cast<int32_t>((value >> 1) ^ (0 - (value & 1)));
  }

  void pass_struct(Place place, int depth) {
    int32_t children = 0;
    int16_t field = 0;
    for (uint8_t head = byte(); (head & 15) != 0; head = byte()) {
      field = static_cast<int16_t>(head >> 4 == 0 ? zigzag() : field + (head >> 4));
      const int type = head & 15;
      if (place == Place::kSchema && field == kChildrenField && type == kI32) {
        children = zigzag();
      } else if (place == Place::kFooter && field == kSchemaField && type == kList) {
        open_.clear();
        pass_list(Place::kSchema, depth);
      } else if (type != kTrue && type != kFalse) {
        pass(type, depth);
      }
    }
    if (place == Place::kSchema) count_element(children);
  }

  void count_element(int32_t children) {
    while (!open_.empty() && open_.back() == 0) open_.pop_back();
    if (!open_.empty()) --open_.back();
    if (children > 0) open_.push_back(children);
    if (std::ssize(open_) > kMaxNesting) refuse();
  }

  void pass_list(Place place, int depth) {
    const uint8_t head = byte();
    for (uint32_t count = head >> 4 == 15 ? varint() : head >> 4; count > 0 && !rest_.empty();
         --count) {
      // The schema's elements are read as structs, whatever the list calls them.
      place == Place::kSchema ? pass_struct(place, depth) : pass(head & 15, depth);
    }
  }

  void pass_map(int depth) {
    uint32_t count = varint();
    for (const uint8_t types = count > 0 ? byte() : 0; count > 0 && !rest_.empty(); --count) {
      pass(types >> 4, depth);
      pass(types & 15, depth);
    }
  }

  void pass(int type, int depth) {
    if (++depth > kMaxNesting) refuse();
    if (type == kStruct) {
      pass_struct(Place::kOther, depth);
    } else if (type == kList || type == kSet) {
      pass_list(Place::kOther, depth);
    } else if (type == kMap) {
      pass_map(depth);
    } else if (type == kBinary) {
      skip(varint());
    } else if (type >= kI16 && type <= kI64) {
      varint();
    } else {
      skip(type == kDouble ? 8 : type == kUuid ? 16 : 1);
    }
  }

  void refuse() {
    too_deep_ = true;
    rest_ = {};
  }

  Cell rest_;
  std::vector<int32_t> open_;  ///< How many children each open group still has to come.
  bool too_deep_ = false;
};

}  // namespace

bool schema_nests_too_deep(Cell footer) {
  return FooterWalk(footer).too_deep();
}

}  // namespace headrace::formats
