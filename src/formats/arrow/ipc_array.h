#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "formats/arrow/ipc_buffer.h"
#include "formats/arrow/ipc_message.h"
#include "formats/arrow/ipc_schema.h"

namespace headrace::formats {

struct IpcDictionary;

/// One array of a record batch, with those of its children that a column needs. Nothing in the
/// file is trusted: each access checks what it uses, and throws IpcDamage. So a row costs the same
/// in a batch of any size.
class IpcArray {
 public:
  /// It gets the children that hold some of `leaves`. `layout` must outlive it.
  IpcArray(const ArrayLayout& layout, Range leaves);

  /// Points it and its children at the buffers in a message's `body`.
  void bind(const IpcInput& input, const IpcBatch& batch, Range body);

  /// Calls `visit` for it and for each array below it.
  void for_each_array(const std::function<void(IpcArray&)>& visit);

  /// Calls `visit` for each of its own buffers.
  void for_each_buffer(const std::function<void(IpcBuffer&)>& visit);

  /// From then on no access changes the object, so threads may share it.
  void load_all();

  [[nodiscard]] const ArrayLayout& layout() const { return *layout_; }
  [[nodiscard]] int64_t length() const { return length_; }
  [[nodiscard]] bool has_nulls() const { return has_nulls_; }

  /// The size of a leaf's values, or of a dictionary's indices.
  int64_t value_bytes();

  // An index below must be under `length()`. A result is valid until the next call.

  bool is_null(int64_t index) {
    return has_nulls_ && (layout_->form == ArrayLayout::Form::kNull || !valid_.bit(index));
  }
  bool bit(int64_t index) { return main_.bit(index); }

  /// The values of a fixed width.
  const std::byte* fixed(Range indices);

  Cell bytes(int64_t index);

  /// The indices of a list's items in its child.
  Range items(int64_t index);

  /// The array that has a dictionary's value, and its index there.
  std::pair<IpcArray*, int64_t> look_up(int64_t index);

  std::vector<IpcArray> children;
  std::shared_ptr<IpcDictionary> dictionary;  ///< Its owner sets it after `bind`.

 private:
  int64_t offset(IpcBuffer& buffer, int64_t index) const {
    return layout_->width == 4 ? buffer.number<int32_t>(index) : buffer.number<int64_t>(index);
  }
  Range between_offsets(int64_t index);
  Cell view(int64_t index);

  const ArrayLayout* layout_;
  int64_t length_ = 0;
  bool has_nulls_ = false;
  IpcBuffer valid_;
  IpcBuffer main_;               ///< Values, offsets, views or indices.
  std::vector<IpcBuffer> data_;  ///< The bytes of texts, or the sizes of list views.

  /// The data buffer that views have come to, or -1 once all are kept since views went back.
  int64_t latest_data_ = 0;
};

/// The values of a dictionary, which may have come in several messages. All are loaded.
struct IpcDictionary {
  std::vector<IpcArray> pieces;
  std::vector<int64_t> ends;
};

}  // namespace headrace::formats
