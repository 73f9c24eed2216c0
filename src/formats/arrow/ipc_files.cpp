#include "formats/arrow/ipc_files.h"

#include <algorithm>

#include "storage/local/file_region.h"

namespace headrace::formats {

/// Linux allows a process 65,530 mappings by default.
constexpr size_t kMaxMappedIpcFiles = 16'384;

IpcFiles::IpcFiles(storage::FileSet files, bool nested, storage::Indexes& indexes)
    : set_(std::move(files)),
      index_(ipc_index(set_, nested, indexes)),
      mapped_(!set_.file_system->remote() && set_.files.size() <= kMaxMappedIpcFiles &&
              std::ranges::none_of(index_.files, &IpcFile::compressed)),
      mappings_(mapped_ ? set_.files.size() : 0) {}

IpcInput IpcFiles::open(size_t file, const BufferPool& pool) const {
  const storage::FileInfo& info = set_.files[file];
  if (!mapped_) return {.info = &info, .file = set_.open(file), .pool = &pool};
  Mapping& mapping = mappings_[file];
  std::call_once(mapping.made,
                 [&] { mapping.bytes = storage::map_region({info.path, 0, info.size}); });
  return {.info = &info, .mapping = mapping.bytes.as<const std::byte>(), .pool = &pool};
}

void IpcFiles::check_unchanged(size_t file) const {
  if (!mapped_) return;
  const storage::FileInfo& listed = set_.files[file];
  const std::optional<storage::FileInfo> now = set_.file_system->stat(listed.path);
  if (!now || now->size != listed.size || now->modified_ns != listed.modified_ns)
    storage::fail_changed(listed);
}

std::shared_ptr<IpcDictionary> IpcFiles::dictionary(const DictionaryBlocks& blocks,
                                                    const ArrayLayout& indices,
                                                    const IpcInput& input) const {
  const std::pair key(mapped_ ? &blocks : nullptr, indices.leaves.begin);
  const auto [held, held_values] = dictionaries_.with([&](auto& known) { return known[key]; });
  if (held == &blocks) return held_values;
  // The values may outlive the loader that asks for them, so they stay out of its pool.
  const BufferPool own_pool(0);
  IpcInput own_input = input;
  own_input.pool = &own_pool;
  auto values = std::make_shared<IpcDictionary>();
  int64_t end = 0;
  for (const IpcBlock& piece : blocks.pieces) {
    values->pieces.emplace_back(dictionary_piece(own_input, indices, piece)).load_all();
    end += std::min(values->pieces.back().length(), piece.rows);
    values->ends.push_back(end);
  }
  dictionaries_.with([&](auto& known) { known[key] = {&blocks, values}; });
  return values;
}

}  // namespace headrace::formats
