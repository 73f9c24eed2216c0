#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/text/text_format.h"
#include "storage/cache/indexes.h"

namespace headrace::formats {

/// A piece starts with the first record after each multiple of this in a file's text. The blocks
/// are made of pieces, so it is part of the cursor's format.
inline constexpr int64_t kTextPieceBytes = 4 * kMiB;

/// Consecutive records of one file.
struct TextPiece {
  TextPlace start;
  int64_t rows = 0;
  int64_t bytes = 0;  ///< From its start to the end of its last record.

  /// For each record, the lines from its start to the next one's, where 255 is added to the next
  /// byte. It ends early where all the remaining steps are 1.
  std::string line_steps;

  [[nodiscard]] int64_t line_of(int64_t row) const;
};
HEADRACE_FIELDS(TextPiece, start, rows, bytes, line_steps)

struct TextFileIndex {
  Compression compression = Compression::kNone;
  int64_t layout = 0;        ///< Its place in `TextIndex::layouts`.
  int64_t reader_bytes = 0;  ///< See `RecordReader::memory_bytes`.
  std::vector<TextPiece> pieces;
};
HEADRACE_FIELDS(TextFileIndex, compression, layout, reader_bytes, pieces)

/// What one pass over text files finds: where their rows are, and what their columns hold.
struct TextIndex {
  std::vector<TextFileIndex> files;
  std::vector<TextLayout> layouts;
  TextSurvey survey;
};
HEADRACE_FIELDS(TextIndex, files, layouts, survey)

/// Some text files, and how to read them.
struct TextInput {
  storage::FileSet files;
  TextFormatPtr format;
  std::optional<std::string> encoding;

  /// Differs for another way of reading the same files.
  [[nodiscard]] std::string key() const { return format->key() + " " + encoding.value_or(""); }
};

/// Takes the index from the plan or from the host cache, or else reads all files on all CPUs.
TextIndex text_index(const TextInput& input, storage::Indexes& indexes);

}  // namespace headrace::formats
