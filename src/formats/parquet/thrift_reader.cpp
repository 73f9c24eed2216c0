#include "formats/parquet/thrift_reader.h"

#include "core/limits.h"

namespace headrace::formats {

uint32_t ThriftReader::varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 70; shift += 7) {
    const uint8_t part = byte();
    value |= uint64_t{part & 0x7fU} << shift;
    if (part < 0x80) break;
  }
  return static_cast<uint32_t>(value);
}

void ThriftReader::skip(int type) {
  if (++depth_ > kMaxNesting) {
    too_deep_ = true;
    rest_ = rest_.last(0);
  }
  if (type == kStruct) {
    read_struct([](int /*id*/, int /*type*/) { return false; });
  } else if (type == kList || type == kSet) {
    read_list([this](int element) { skip(element); });
  } else if (type == kMap) {
    uint32_t count = varint();
    for (const uint8_t types = count > 0 ? byte() : 0; count > 0 && !ran_out_; --count) {
      skip(types >> 4);
      skip(types & 15);
    }
  } else if (type == kBinary) {
    skip_bytes(varint());
  } else if (type >= kI16 && type <= kI64) {
    varint();
  } else {
    skip_bytes(type == kDouble ? 8 : type == kUuid ? 16 : 1);
  }
  --depth_;
}

}  // namespace headrace::formats
