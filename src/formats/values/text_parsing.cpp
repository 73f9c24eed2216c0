#include "formats/values/text_parsing.h"

#include <arrow/util/utf8.h>

namespace headrace::formats {

bool is_utf8_by_arrow(std::string_view text) {
  [[maybe_unused]] static const bool kHasTables = (arrow::util::InitializeUTF8(), true);
  return arrow::util::ValidateUTF8(text);
}

}  // namespace headrace::formats
