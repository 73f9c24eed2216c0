#include "train/shards/torch_pickles.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "core/ipc/wire.h"
#include "train/shards/boxes.h"

namespace headrace::train {
namespace {

/// Each function returns the opcodes, of protocol 2, that put one value on the stack.
namespace pickle {

constexpr const char* kNone = "N";
constexpr const char* kFalse = "\x89";

std::string whole(const std::string& value) {
  return "\x80\x02" + value + '.';
}

std::string of(int64_t number) {
  return "\x8a\x08" + wire::encode(number);
}

std::string of(const std::string& text) {
  return 'X' + wire::encode(static_cast<uint32_t>(text.size())) + text;
}

std::string global(std::string_view module, std::string_view name) {
  return fmt::format("c{}\n{}\n", module, name);
}

std::string tuple(const std::string& items) {
  return '(' + items + 't';
}

std::string of(const std::vector<int64_t>& numbers) {
  std::string items;
  for (const int64_t number : numbers) items += of(number);
  return tuple(items);
}

std::string list(const std::string& items) {
  return "](" + items + 'e';
}

std::string dict(const std::string& keys_and_values) {
  return "}(" + keys_and_values + 'u';
}

std::string call(const std::string& function, const std::string& arguments) {
  return function + tuple(arguments) + 'R';
}

std::string with_state(const std::string& type, const std::string& state) {
  return type + ")\x81" + state + 'b';
}

std::string object(const std::string& type, const std::map<std::string, std::string>& attributes) {
  std::string items;
  for (const auto& [name, value] : attributes) items += of(name) + value;
  return with_state(type, dict(items));
}

}  // namespace pickle

std::string metadata_class(std::string_view name) {
  return pickle::global("torch.distributed.checkpoint.metadata", name);
}

std::string torch_size(const std::vector<int64_t>& numbers) {
  return pickle::call(pickle::global("torch", "Size"), pickle::of(numbers));
}

/// What a checkpoint has under one name: a value, or the different pieces of a tensor.
struct NamedEntries {
  StatePath path;
  std::vector<const StoredEntry*> entries;
};

std::string dotted(const StatePath& path) {
  std::string name;
  for (const auto& key : path) {
    name += std::visit([](const auto& it) { return fmt::format(".{}", it); }, key);
  }
  return name.erase(0, 1);
}

/// If two paths give one name, as "a.b" and "a", "b" do, the first counts.
std::map<std::string, NamedEntries> by_name(std::span<const StoredEntry> entries) {
  std::map<std::string, NamedEntries> named;
  for (const StoredEntry& entry : entries) {
    const std::optional<Piece>& piece = entry.info.piece;
    if (piece && volume_of(piece->box) == 0 && volume_of({{}, piece->shape}) > 0) continue;
    const auto rules_out = [&](const StoredEntry* other) {
      return other->info.name != entry.info.name || other->info.piece == piece;
    };
    for (const StatePath& path : entry.info.paths) {
      NamedEntries& same = named.try_emplace(dotted(path), NamedEntries{path}).first->second;
      if (std::ranges::none_of(same.entries, rules_out)) same.entries.push_back(&entry);
    }
  }
  return named;
}

std::string storage_metadata(const NamedEntries& named) {
  const std::optional<Piece>& first = named.entries[0]->info.piece;
  if (!first) return pickle::object(metadata_class("BytesStorageMetadata"), {});
  std::string chunks;
  for (const StoredEntry* const entry : named.entries) {
    const Box& box = entry->info.piece.value().box;
    chunks +=
        pickle::object(metadata_class("ChunkStorageMetadata"),
                       {{"offsets", torch_size(box.offsets)}, {"sizes", torch_size(box.sizes)}});
  }
  // These are the dtype, the layout, `requires_grad`, the memory format and `pin_memory`.
  const std::string properties =
      pickle::global("torch", first->dtype) + pickle::global("torch", "strided") + pickle::kFalse +
      pickle::call(metadata_class("_MEM_FORMAT_ENCODING"), pickle::of(int64_t{0})) + pickle::kFalse;
  return pickle::object(metadata_class("TensorStorageMetadata"),
                        {{"properties", pickle::with_state(metadata_class("TensorProperties"),
                                                           pickle::tuple(properties))},
                         {"size", torch_size(first->shape)},
                         {"chunks", pickle::list(chunks)}});
}

std::string storage_item(const std::string& name, const StoredEntry& entry) {
  const std::optional<Piece>& piece = entry.info.piece;
  return pickle::object(metadata_class("MetadataIndex"),
                        {{"fqn", pickle::of(name)},
                         {"offset", piece ? torch_size(piece->box.offsets) : pickle::kNone},
                         {"index", pickle::kNone}}) +
         pickle::object(pickle::global("torch.distributed.checkpoint.filesystem", "_StorageInfo"),
                        {{"relative_path", pickle::of(entry.file)},
                         {"offset", pickle::of(entry.start)},
                         {"length", pickle::of(entry.length)}});
}

}  // namespace

std::string tensor_pickle(const Piece& piece) {
  const std::vector<int64_t>& sizes = piece.box.sizes;
  std::vector<int64_t> strides(sizes.size(), 1);
  for (int64_t axis = std::ssize(sizes) - 2; axis >= 0; --axis) {
    strides[axis] = strides[axis + 1] * std::max<int64_t>(sizes[axis + 1], 1);
  }
  const std::string storage =
      pickle::tuple(pickle::of("storage") + pickle::global("torch.storage", "UntypedStorage") +
                    pickle::of("0") + pickle::of("cpu") +
                    pickle::of(volume_of(piece.box) * piece.item_bytes)) +
      'Q';
  return pickle::whole(pickle::call(
      pickle::global("torch._utils", "_rebuild_tensor_v3"),
      storage + pickle::of(int64_t{0}) + pickle::of(sizes) + pickle::of(strides) + pickle::kFalse +
          pickle::call(pickle::global("collections", "OrderedDict"), "") +
          pickle::global("torch", piece.dtype)));
}

std::string checkpoint_metadata(std::span<const StoredEntry> entries) {
  std::string values;
  std::string paths;
  std::string places;
  for (const auto& [name, named] : by_name(entries)) {
    values += pickle::of(name) + storage_metadata(named);
    std::string keys;
    for (const auto& key : named.path)
      keys += std::visit([](auto& it) { return pickle::of(it); }, key);
    paths += pickle::of(name) + pickle::tuple(keys);
    for (const StoredEntry* const entry : named.entries) places += storage_item(name, *entry);
  }
  return pickle::whole(
      pickle::object(metadata_class("Metadata"), {{"state_dict_metadata", pickle::dict(values)},
                                                  {"planner_data", pickle::dict(paths)},
                                                  {"storage_data", pickle::dict(places)},
                                                  {"storage_meta", pickle::kNone},
                                                  {"version", pickle::of("1.0.0")}}));
}

}  // namespace headrace::train
