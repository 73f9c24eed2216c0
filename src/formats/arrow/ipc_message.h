#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/arithmetic.h"
#include "core/column/cells.h"
#include "formats/io/decompressor.h"

// Parses the metadata of Arrow's IPC format. Arrow's own reader loads and checks whole record
// batches, which may be larger than the memory budget. See docs/architecture.md.
namespace headrace::formats {

/// Says what is wrong with IPC data. Whoever knows the file and the column makes a DataError of it.
class IpcDamage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The metadata of a record batch. It points into the message's bytes.
struct IpcBatch {
  int64_t rows = 0;
  Compression compression = Compression::kNone;
  Cell nodes;        ///< For each array, its length and its count of nulls.
  Cell buffers;      ///< For each buffer, its offset in the body and its size.
  Cell view_counts;  ///< For each array of views, how many data buffers it has.

  struct Node {
    int64_t length;
    int64_t nulls;
  };
  [[nodiscard]] Node node(int64_t index) const;

  /// Returns the buffer's bytes in the file, given those of the message's body.
  [[nodiscard]] Range buffer(int64_t index, Range body) const;

  [[nodiscard]] int64_t view_count(int64_t index) const;
};

struct IpcMessage {
  enum class Type : uint8_t { kSchema = 1, kDictionary, kBatch };

  /// Takes the message's metadata, without its length.
  explicit IpcMessage(Cell metadata);

  Type type;
  bool old_unions = false;  ///< Before version 5 of the format, a union had a buffer for nulls.
  int64_t body_bytes = 0;
  IpcBatch batch;  ///< The rows, or the values of a dictionary.
  int64_t dictionary_id = 0;
  bool delta = false;  ///< Whether the values extend the dictionary, and do not replace it.
};

/// The footer of an IPC file.
struct IpcFooter {
  explicit IpcFooter(Cell bytes);

  std::string schema_message;  ///< Its schema, as the metadata of a message.

  /// The bytes of each message's length and metadata, which its body follows. Dictionaries come
  /// first.
  std::vector<Range> messages;
};

}  // namespace headrace::formats
