#include "formats/values/text_parsing.h"

#include <arrow/util/utf8.h>

#include <mutex>

namespace headrace::formats {

bool is_utf8(std::string_view text) {
  static std::once_flag once;
  std::call_once(once, arrow::util::InitializeUTF8);
  return arrow::util::ValidateUTF8(text);
}

}  // namespace headrace::formats
