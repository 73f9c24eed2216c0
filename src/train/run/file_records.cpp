#include "train/run/file_records.h"

#include <algorithm>

#include "core/fail.h"
#include "core/fingerprint.h"

namespace headrace::train {
namespace {

/// A cursor comes from a file, so its fingerprint is hashed before it becomes part of a path.
std::string records_folder(const Cursor& cursor) {
  return "datasets/" + Fingerprint().add(cursor.fingerprint).hex();
}

std::string record_name(const BatchStream& stream) {
  return stream.categories() + ".cbor";
}

}  // namespace

void FileRecords::remember(const BatchStream& stream, const Cursor& cursor) const {
  const std::string folder = records_folder(cursor);
  if (std::ranges::count(folder_.list(folder), record_name(stream)) > 0) return;
  const std::string record = stream.record_files();
  if (!record.empty()) folder_.write(folder + '/' + record_name(stream), record);
}

std::optional<int64_t> FileRecords::restrict(BatchStream& stream, const Cursor& cursor) const {
  const std::string folder = records_folder(cursor);
  std::string record;
  if (folder_.read(folder + '/' + record_name(stream),
                   [&](std::string_view piece) { record += piece; }))
    return stream.restrict_files(record);
  if (folder_.list(folder).empty()) return std::nullopt;
  fail<DataError>(
      "its classes or a vocabulary now differ, so its numbers would change their meaning");
}

}  // namespace headrace::train
