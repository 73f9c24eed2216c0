#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <tuple>

#include "formats/text/text_format.h"

namespace headrace::formats {

/// Adds up the surveys of chunks. The result does not depend on their order. Thread-safe.
class SurveyTotal {
 public:
  /// `title` names the files in errors.
  explicit SurveyTotal(std::string title) : title_(std::move(title)) {}

  /// Adds the survey of the chunk at `offset`. Throws DataError past `kMaxTextColumns`.
  void add(TextSurvey part, size_t file, int64_t offset);

  TextSurvey finish();

 private:
  struct Entry {
    std::tuple<size_t, int64_t, size_t> first;  ///< The file, the chunk, and its place there.
    ColumnSurvey column;
  };

  std::string title_;
  std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  TextSurvey total_;
};

}  // namespace headrace::formats
