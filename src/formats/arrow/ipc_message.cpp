#include "formats/arrow/ipc_message.h"

#include <array>
#include <optional>

namespace headrace::formats {
namespace {

template <typename T>
T ipc_number(Cell bytes, int64_t offset) {
  if (offset < 0 || offset > std::ssize(bytes) - int64_t{sizeof(T)})
    throw IpcDamage("a message's metadata is incomplete");
  return load_unaligned<T>(bytes.data() + offset);
}

/// A table of FlatBuffers, in which every access is checked. Fields are named by their numbers in
/// Arrow's Message.fbs and File.fbs.
class FlatTable {
 public:
  static FlatTable root(Cell bytes) { return {bytes, ipc_number<uint32_t>(bytes, 0)}; }

  [[nodiscard]] int64_t offset() const { return offset_; }

  template <typename T>
  [[nodiscard]] T number(int field) const {
    const int64_t at = place_of(field);
    return at == 0 ? T{} : ipc_number<T>(bytes_, at);
  }

  [[nodiscard]] std::optional<FlatTable> table(int field) const {
    const int64_t at = place_of(field);
    if (at == 0) return std::nullopt;
    return FlatTable(bytes_, at + ipc_number<uint32_t>(bytes_, at));
  }

  [[nodiscard]] FlatTable required_table(int field) const {
    if (const auto found = table(field)) return *found;
    throw IpcDamage("a message's metadata is incomplete");
  }

  [[nodiscard]] Cell vector(int field, int64_t item_bytes) const {
    int64_t at = place_of(field);
    if (at == 0) return {};
    at += ipc_number<uint32_t>(bytes_, at);
    const int64_t size = ipc_number<uint32_t>(bytes_, at) * item_bytes;
    if (size > std::ssize(bytes_) - at - 4) throw IpcDamage("a message's metadata is incomplete");
    return bytes_.subspan(at + 4, size);
  }

 private:
  FlatTable(Cell bytes, int64_t offset)
      : bytes_(bytes),
        offset_(offset),
        fields_(offset - ipc_number<int32_t>(bytes, offset)),
        field_count_((ipc_number<uint16_t>(bytes, fields_) - 4) / 2) {}

  /// Returns 0 for a field that has its default.
  [[nodiscard]] int64_t place_of(int field) const {
    const int64_t within =
        field < field_count_ ? ipc_number<uint16_t>(bytes_, fields_ + 4 + (2 * field)) : 0;
    return within == 0 ? 0 : offset_ + within;
  }

  Cell bytes_;
  int64_t offset_;
  int64_t fields_;
  int field_count_;
};

IpcBatch ipc_batch_of(const FlatTable& table) {
  IpcBatch batch{.rows = table.number<int64_t>(0),
                 .nodes = table.vector(1, 16),
                 .buffers = table.vector(2, 16),
                 .view_counts = table.vector(4, 8)};
  if (batch.rows < 0 || batch.rows > 1024 * kGiB) throw IpcDamage("impossible row count");
  if (const auto compression = table.table(3)) {
    const auto codec = compression->number<uint8_t>(0);
    if (codec > 1 || compression->number<uint8_t>(1) != 0) throw IpcDamage("unknown compression");
    batch.compression = codec == 0 ? Compression::kLz4 : Compression::kZstd;
  }
  return batch;
}

}  // namespace

IpcBatch::Node IpcBatch::node(int64_t index) const {
  const auto node = ipc_number<Node>(nodes, 16 * index);
  if (node.length < 0 || node.length > int64_t{1} << 48) throw IpcDamage("impossible length");
  return node;
}

Range IpcBatch::buffer(int64_t index, Range body) const {
  const auto offset = ipc_number<int64_t>(buffers, 16 * index);
  const auto size = ipc_number<int64_t>(buffers, (16 * index) + 8);
  if (size == 0) return {body.begin, body.begin};
  if (offset < 0 || size < 0 || size > body.size() - offset)
    throw IpcDamage("a buffer lies outside its record batch");
  return {body.begin + offset, body.begin + offset + size};
}

int64_t IpcBatch::view_count(int64_t index) const {
  const auto count = ipc_number<int64_t>(view_counts, 8 * index);
  if (count < 0 || count > std::ssize(buffers) / 16) throw IpcDamage("a column lacks buffers");
  return count;
}

IpcMessage::IpcMessage(Cell metadata) {
  constexpr int16_t kVersion4 = 3;
  const FlatTable message = FlatTable::root(metadata);
  if (message.number<int16_t>(0) < kVersion4) throw IpcDamage("it is from before Arrow 0.8");
  old_unions = message.number<int16_t>(0) == kVersion4;
  type = message.number<Type>(1);
  body_bytes = message.number<int64_t>(3);
  const FlatTable header = message.required_table(2);
  if (type == Type::kBatch) {
    batch = ipc_batch_of(header);
  } else if (type == Type::kDictionary) {
    dictionary_id = header.number<int64_t>(0);
    batch = ipc_batch_of(header.required_table(1));
    delta = header.number<uint8_t>(2) != 0;
  } else if (type != Type::kSchema) {
    throw IpcDamage("a message is no part of a table");
  }
}

IpcFooter::IpcFooter(Cell bytes) {
  const FlatTable footer = FlatTable::root(bytes);
  // Arrow parses a schema only within a message. This is one whose header lies in the bytes that
  // follow it.
  struct {
    uint32_t root = 16;
    std::array<uint16_t, 6> fields = {10, 12, 8, 10, 4};
    int32_t back_to_fields = 12;
    uint32_t on_to_header = 12;
    int16_t version = 0;
    std::array<uint8_t, 6> type = {static_cast<uint8_t>(IpcMessage::Type::kSchema)};
  } message;
  message.on_to_header += footer.required_table(1).offset();
  message.version = footer.number<int16_t>(0);
  schema_message = text_of(std::as_bytes(std::span(&message, 1)));
  schema_message += text_of(bytes);
  for (const int field : {2, 3}) {
    const Cell blocks = footer.vector(field, 24);
    for (int64_t at = 0; at < std::ssize(blocks); at += 24) {
      const auto offset = ipc_number<int64_t>(blocks, at);
      if (offset < 0 || offset > int64_t{1} << 60) throw IpcDamage("impossible offset");
      messages.push_back({offset, offset + ipc_number<uint32_t>(blocks, at + 8)});
    }
  }
}

}  // namespace headrace::formats
