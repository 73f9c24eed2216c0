// libFuzzer's way in. HEADRACE_PARSER chooses the harness.

#include <cstdint>
#include <cstdlib>

#include "fuzz/parsers.h"
#include "headrace/error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const name = std::getenv("HEADRACE_PARSER");
  static const auto harness = headrace::fuzz::harnesses().at(name == nullptr ? "" : name);
  try {
    harness({reinterpret_cast<const char*>(data), size});
  } catch (const headrace::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is no fault.
  }
  return 0;
}
