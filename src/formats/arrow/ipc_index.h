#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "formats/arrow/ipc_array.h"
#include "storage/cache/indexes.h"
#include "storage/listing/file_set.h"

namespace headrace::formats {

/// Where a record batch, or a piece of a dictionary, lies in its file.
struct IpcBlock {
  Range metadata;
  Range body;
  int64_t rows = 0;
};
HEADRACE_FIELDS(IpcBlock, metadata, body, rows)

/// A dictionary's values, and the deltas that extend them until they are replaced.
struct DictionaryBlocks {
  int64_t first_batch = 0;  ///< The first record batch that uses them.
  std::vector<IpcBlock> pieces;
};
HEADRACE_FIELDS(DictionaryBlocks, first_batch, pieces)

/// What a few of a file's record batches show of one leaf.
struct IpcLeaf {
  LeafSize size;
  int64_t buffers = 0;  ///< The most in one batch.
  int64_t dictionary_bytes = 0;
};
HEADRACE_FIELDS(IpcLeaf, size, buffers, dictionary_bytes)

struct IpcFile {
  int64_t schema = 0;             ///< Its place in `IpcIndex::schemas`.
  std::vector<IpcBlock> batches;  ///< None is empty.
  std::map<int64_t, std::vector<DictionaryBlocks>> dictionaries;  ///< By id.
  bool compressed = false;
  std::vector<IpcLeaf> leaves;

  /// Returns null if the batch has no such dictionary.
  [[nodiscard]] const DictionaryBlocks* dictionary(int64_t id, int64_t batch) const;
};
HEADRACE_FIELDS(IpcFile, schema, batches, dictionaries, compressed, leaves)

struct IpcIndex {
  std::vector<IpcSchema> schemas;  ///< Neighbouring files with equal schemas share one.
  std::vector<IpcFile> files;
};
HEADRACE_FIELDS(IpcIndex, schemas, files)

/// Finds the record batches of IPC files and streams, or takes the result of an earlier pass.
/// Throws a DataError that names the file. `nested` is as for `parquet_columns`.
IpcIndex ipc_index(const storage::FileSet& files, bool nested, storage::Indexes& indexes);

/// Parses a block's metadata. Unless the file is mapped, the result points into `bytes`.
IpcBatch read_ipc_batch(const IpcInput& input, const IpcBlock& block,
                        std::vector<std::byte>& bytes);

/// Returns the values in one piece of the dictionary of the array `indices`.
IpcArray dictionary_piece(const IpcInput& input, const ArrayLayout& indices, const IpcBlock& piece);

}  // namespace headrace::formats
