#include "formats/arrow/batch_reader.h"

#include "core/fail.h"
#include "formats/parquet/decode/column_reader.h"
#include "storage/remote/prefetched_file.h"

namespace headrace::formats {

BatchReader::BatchReader(const IpcFiles& files, const UnifiedSchema& table,
                         std::span<const int> columns, BufferPool pool)
    : files_(files), table_(table), pool_(std::move(pool)) {
  parts_.reserve(columns.size());
  for (const int column : columns)
    parts_.push_back({column, ValueSink::create(table.schema()[column], pool_)});
}

void BatchReader::start(std::span<Column> out) {
  checked_.assign(files_.all().size(), false);
  if (place_) {
    files_.check_unchanged(place_->file);
    checked_[place_->file] = true;
  }
  for (size_t i = 0; i < parts_.size(); ++i) parts_[i].sink->start(out[i]);
}

void BatchReader::finish() {
  for (const Part& part : parts_) part.sink->finish();
}

void BatchReader::enter_file(size_t file) {
  if (checked_.empty() || !checked_[file]) files_.check_unchanged(file);
  if (!checked_.empty()) checked_[file] = true;
  input_ = files_.open(file, pool_);
  path_ = input_.info->path;
  for (Part& part : parts_) {
    const ParquetColumn* const stored = table_.stored(file, part.column);
    if (part.bridge && &part.bridge->column() == stored) continue;
    part.bridge.reset();
    part.dictionaries.clear();
    if (stored == nullptr) continue;
    part.bridge =
        std::make_unique<ColumnBridge>(files_.schema(file), *stored, *part.sink, path_, pool_);
    part.bridge->array().for_each_array([&](IpcArray& array) {
      if (array.layout().form == ArrayLayout::Form::kDictionary)
        part.dictionaries.emplace_back(&array, nullptr);
    });
  }
}

void BatchReader::enter(const BatchPlace& place, Range rows) {
  if (place_ && place_->file == place.file && place_->batch == place.batch) return;
  if (!place_ || place_->file != place.file) enter_file(place.file);
  place_ = place;
  const IpcBlock& block = files_.all()[place.file].batches[place.batch];
  std::optional<IpcBatch> batch;
  for (Part& part : parts_) {
    if (!part.bridge) continue;
    try {
      if (!batch) batch = read_ipc_batch(input_, block, metadata_);
      bind(part, *batch, block.body);
    } catch (const IpcDamage& damage) {
      fail_damaged(part, rows.begin, damage);
    }
  }
  if (batch && files_.set().file_system->remote())
    prefetch(rows, block.rows, batch->compression != Compression::kNone);
}

void BatchReader::bind(Part& part, const IpcBatch& batch, Range body) {
  part.bridge->array().bind(input_, batch, body);
  for (auto& [array, held] : part.dictionaries) {
    const DictionaryBlocks* const blocks =
        files_.all()[place_->file].dictionary(array->layout().dictionary_id, place_->batch);
    if (blocks == held) continue;
    array->dictionary =
        blocks != nullptr ? files_.dictionary(*blocks, array->layout(), input_) : nullptr;
    held = blocks;
  }
}

void BatchReader::prefetch(Range rows, int64_t batch_rows, bool compressed) {
  std::vector<IpcBuffer*> buffers;
  std::vector<storage::ReadRange> ranges;
  const auto add = [&](IpcBuffer& buffer) {
    const Range bytes = buffer.stored();
    if (bytes.size() == 0) return;
    const auto offset_of = [&](int64_t row) {
      return bytes.begin + static_cast<int64_t>(__int128_t{bytes.size()} * row / batch_rows);
    };
    buffers.push_back(&buffer);
    ranges.push_back({.bytes = bytes,
                      .wanted = {offset_of(compressed ? 0 : rows.begin), offset_of(rows.end)},
                      .head_bytes = 1,
                      .read_bytes = IpcBuffer::kWindowBytes});
  };
  for (const Part& part : parts_) {
    if (!part.bridge) continue;
    part.bridge->array().for_each_array([&](IpcArray& array) { array.for_each_buffer(add); });
  }
  const auto views = storage::prefetch(input_.file, input_.info->size, ranges, pool_);
  for (size_t i = 0; i < views.size(); ++i) buffers[i]->read_through(views[i]);
}

void BatchReader::read(Range rows) {
  for (Part& part : parts_) {
    try {
      part.bridge ? part.bridge->read(rows) : read_constant(part, rows.size());
    } catch (const IpcDamage& damage) {
      fail_damaged(part, rows.begin, damage);
    }
  }
}

std::optional<StoredList> BatchReader::find_list(int64_t row) {
  const Part& part = parts_.front();
  try {
    return part.bridge ? part.bridge->find_list(row) : std::nullopt;
  } catch (const IpcDamage& damage) {
    fail_damaged(part, row, damage);
  }
}

void BatchReader::read_constant(Part& part, int64_t rows) {
  const Field& field = table_.schema()[part.column];
  const Value& value = table_.constant(place_->file, part.column);
  const bool null = value == Value();
  Column one;
  if (!null) {
    one.values = pool_.allocate(field.row_bytes());
    read_constant_column(field, value)->read(1, one);
  }
  const auto* const bytes =
      field.ragged() ? reinterpret_cast<const std::byte*>(one.cells.data()) : one.values.data();
  for (int64_t row = 0; row < rows; ++row) {
    null ? part.sink->null(NullPlace::kRow) : part.sink->values(field, bytes, 1);
    part.sink->end_row();
  }
}

void BatchReader::fail_damaged(const Part& part, int64_t row, const IpcDamage& damage) const {
  fail<DataError>("'{}' is damaged in column '{}', near row {} ({}); write the file again", path_,
                  table_.schema()[part.column].name, place_->start_in_file + row, damage.what());
}

}  // namespace headrace::formats
