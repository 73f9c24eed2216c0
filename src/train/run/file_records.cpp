#include "train/run/file_records.h"

#include <algorithm>

#include "core/fail.h"
#include "core/fingerprint.h"

namespace headrace::train {
namespace {

/// A cursor comes from a file, so its fingerprint is hashed before it becomes part of a path.
std::string records_folder(const std::string& fingerprint) {
  return "datasets/" + Fingerprint().add(fingerprint).hex();
}

std::string record_name(const BatchStream& stream) {
  return stream.categories() + ".cbor";
}

}  // namespace

void FileRecords::remember(const BatchStream& stream, const Cursor& cursor) const {
  const std::string folder = records_folder(cursor.fingerprint);
  if (std::ranges::count(folder_.list(folder), record_name(stream)) > 0) return;
  const std::string record = stream.record_files();
  if (!record.empty()) folder_.write(folder + '/' + record_name(stream), record);
}

std::optional<int64_t> FileRecords::restrict(BatchStream& stream,
                                             const std::string& fingerprint) const {
  const std::string folder = records_folder(fingerprint);
  std::string record;
  if (folder_.read(folder + '/' + record_name(stream),
                   [&](std::string_view piece) { record += piece; }))
    return stream.restrict_files(record);
  if (folder_.list(folder).empty()) return std::nullopt;
  fail<DataError>(
      "its classes, a vocabulary or a versioned map now differ, so its values would change their "
      "meaning");
}

std::string FileRecords::first_fingerprint(const std::string& loader,
                                           const std::string& fingerprint, bool writes) const {
  const std::string name = "datasets/first-" + Fingerprint().add(loader).hex();
  if (const auto first = folder_.read(name)) return *first;
  if (writes) folder_.write(name, fingerprint);
  return fingerprint;
}

}  // namespace headrace::train
