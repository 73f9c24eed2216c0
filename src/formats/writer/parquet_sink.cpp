#include "formats/writer/parquet_sink.h"

#include <arrow/array/array_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/buffer.h>
#include <arrow/c/bridge.h>
#include <arrow/compute/cast.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/ranges.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_reader.h>

#include <algorithm>
#include <exception>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "core/thread/cancellation.h"
#include "formats/arrow/plain_layouts.h"

namespace headrace::formats {
namespace sink {
namespace {

using FieldPtr = std::shared_ptr<arrow::Field>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;

constexpr const char* kNoteKey = "headrace";
constexpr int64_t kRowGroupBytes = 64 * kMiB;
constexpr int64_t kRowGroupRows = int64_t{1} << 20;

void require(const arrow::Status& status, std::string_view what) {
  if (!status.ok()) fail<DataError>("cannot {}: {}", what, status.message());
}

template <typename T>
T value_of(arrow::Result<T> result, std::string_view what) {
  require(result.status(), what);
  return std::move(result).ValueUnsafe();
}

std::string encode(const SchemaPtr& schema) {
  return schema ? value_of(arrow::ipc::SerializeSchema(*schema), "store a schema")->ToString() : "";
}

SchemaPtr decode(std::string_view bytes) {
  if (bytes.empty()) return nullptr;
  arrow::io::BufferReader input(arrow::Buffer::FromString(std::string(bytes)));
  arrow::ipc::DictionaryMemo dictionaries;
  return value_of(arrow::ipc::ReadSchema(&input, &dictionaries), "read a schema");
}

// Arrow cannot read a null list of a fixed length from Parquet, nor one within a null struct. The
// next two functions give such lists any length.

/// Returns the field for merging with `other`, which is null if the other rows lack the field.
FieldPtr beside(const FieldPtr& field, const FieldPtr& other) {
  const arrow::DataType& type = *field->type();
  const bool gets_nulls = !other || other->type()->id() == arrow::Type::NA;
  if (type.id() == arrow::Type::FIXED_SIZE_LIST && gets_nulls)
    return field->WithType(arrow::list(type.field(0)));
  if (type.id() != arrow::Type::STRUCT) return field;
  const auto* others =
      other ? dynamic_cast<const arrow::StructType*>(other->type().get()) : nullptr;
  arrow::FieldVector parts;
  for (const FieldPtr& part : type.fields())
    parts.push_back(
        beside(part, others != nullptr ? others->GetFieldByName(part->name()) : nullptr));
  return field->WithType(arrow::struct_(parts));
}

/// Returns the field for the nulls that `values` have at any depth.
FieldPtr for_nulls_of(const FieldPtr& field, const arrow::ArrayData& values) {
  const arrow::DataType& type = *field->type();
  arrow::FieldVector parts = type.fields();
  for (size_t i = 0; i < parts.size(); ++i)
    parts[i] = for_nulls_of(parts[i], *values.child_data[i]);
  FieldPtr own = field;
  if (type.id() == arrow::Type::STRUCT) own = field->WithType(arrow::struct_(parts));
  if (type.id() == arrow::Type::LIST) own = field->WithType(arrow::list(parts[0]));
  if (type.id() == arrow::Type::LARGE_LIST) own = field->WithType(arrow::large_list(parts[0]));
  if (const auto* fixed = dynamic_cast<const arrow::FixedSizeListType*>(&type))
    own = field->WithType(arrow::fixed_size_list(parts[0], fixed->list_size()));
  return values.GetNullCount() > 0 ? beside(own, nullptr) : own;
}

SchemaPtr widest(const SchemaPtr& first, const SchemaPtr& second) {
  if (!first || !second || first->Equals(*second)) return first ? first : second;
  const std::vector<std::string> names = first->field_names();
  if (!std::ranges::is_permutation(names, second->field_names())) {
    fail<DataError>("some rows have the columns {}, and others {}; give all rows the same columns",
                    names, second->field_names());
  }
  arrow::FieldVector fields;
  for (const auto& field : first->fields()) {
    const auto other = second->GetFieldByName(field->name());
    const auto merged =
        beside(field, other)
            ->MergeWith(*beside(other, field), arrow::Field::MergeOptions::Permissive());
    if (!merged.ok()) {
      fail<DataError>("column '{}' is {} in some rows, and {} in others; give it one type",
                      field->name(), field->type()->ToString(), other->type()->ToString());
    }
    fields.push_back(*merged);
  }
  return arrow::schema(std::move(fields));
}

std::shared_ptr<arrow::RecordBatch> cast_to(const SchemaPtr& schema,
                                            const arrow::RecordBatch& batch) {
  arrow::ArrayVector columns;
  for (const auto& field : schema->fields()) {
    auto column = batch.GetColumnByName(field->name());
    if (!column->type()->Equals(field->type())) {
      column = value_of(arrow::compute::Cast(*column, field->type()),
                        fmt::format("give column '{}' the type {} that other rows need",
                                    field->name(), field->type()->ToString()));
    }
    columns.push_back(std::move(column));
  }
  return arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns));
}

}  // namespace

/// Arrow would turn our exceptions into texts, so a stream keeps the first for its owner to throw.
class KeptFailure {
 public:
  arrow::Status guard(const std::function<void()>& call) {
    try {
      if (!failure_) call();
    } catch (...) {
      failure_ = std::current_exception();
    }
    return failure_ ? arrow::Status::IOError("the storage failed") : arrow::Status::OK();
  }

  void require_ok(const arrow::Status& status, std::string_view what) const {
    if (failure_) std::rethrow_exception(failure_);
    require(status, what);
  }

 private:
  std::exception_ptr failure_;
};

class Output : public arrow::io::OutputStream, public KeptFailure {
 public:
  explicit Output(std::unique_ptr<storage::FileWriter> writer) : file(std::move(writer)) {}

  using arrow::io::OutputStream::Write;
  arrow::Status Write(const void* data, int64_t bytes) override {
    position_ += bytes;
    return guard([&] {
      if (file) file->write({static_cast<const std::byte*>(data), static_cast<size_t>(bytes)});
    });
  }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

  std::unique_ptr<storage::FileWriter> file;

 private:
  int64_t position_ = 0;
};

namespace {

class Input : public arrow::io::RandomAccessFile, public KeptFailure {
 public:
  Input(const storage::FileSystem& files, const storage::FileInfo& info)
      : file_(files.open(info)), size_(info.size) {}

  arrow::Result<int64_t> Read(int64_t bytes, void* out) override {
    bytes = std::clamp<int64_t>(size_ - position_, 0, bytes);
    ARROW_RETURN_NOT_OK(guard([&] {
      file_->read(position_, {static_cast<std::byte*>(out), static_cast<size_t>(bytes)});
    }));
    position_ += bytes;
    return bytes;
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t bytes) override {
    bytes = std::clamp<int64_t>(size_ - position_, 0, bytes);
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(bytes));
    ARROW_RETURN_NOT_OK(Read(bytes, buffer->mutable_data()));
    return buffer;
  }
  arrow::Status Seek(int64_t position) override {
    position_ = position;
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> GetSize() override { return size_; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return position_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

 private:
  std::unique_ptr<storage::File> file_;
  int64_t size_;
  int64_t position_ = 0;
};

ParquetSummary summary_of(const parquet::FileMetaData& footer) {
  SchemaPtr schema;
  const auto& metadata = footer.key_value_metadata();
  require(parquet::arrow::FromParquetSchema(footer.schema(), parquet::ArrowReaderProperties(),
                                            metadata, &schema),
          "read a schema");
  return {footer.num_rows(), encode(schema->RemoveMetadata()),
          metadata ? metadata->Get(kNoteKey).ValueOr("") : ""};
}

/// Dictionaries pay only for texts. Deltas store ids in next to no space, and cost less time.
std::shared_ptr<parquet::WriterProperties> properties_for(const arrow::Schema& schema) {
  parquet::WriterProperties::Builder builder;
  builder.compression(arrow::Compression::SNAPPY)->disable_dictionary()->disable_statistics();
  for (const auto& field : schema.fields()) {
    const arrow::Type::type type = field->type()->id();
    if (arrow::is_string(type)) builder.enable_dictionary(field->name());
    if (arrow::is_string(type) || arrow::is_primitive(type))
      builder.enable_statistics(field->name());
    if (arrow::is_integer(type))
      builder.encoding(field->name(), parquet::Encoding::DELTA_BINARY_PACKED);
  }
  return builder.build();
}

}  // namespace
}  // namespace sink

class ParquetSink::State {
 public:
  State(CreateFile create, sink::SchemaPtr schema, std::string note)
      : create_(std::move(create)), schema_(std::move(schema)), note_(std::move(note)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { discard(); }

  bool add(const std::shared_ptr<arrow::RecordBatch>& batch) {
    const sink::SchemaPtr earlier = std::exchange(schema_, sink::widest(schema_, batch->schema()));
    if (writer_ && !schema_->Equals(*earlier)) {
      discard();
      return false;
    }
    held_.push_back(batch);
    held_rows_ += batch->num_rows();
    held_bytes_ += arrow::util::TotalBufferSize(*batch);
    if (held_rows_ >= sink::kRowGroupRows || held_bytes_ >= sink::kRowGroupBytes) flush();
    return true;
  }

  ParquetSummary commit() {
    flush();
    output_->require_ok(writer_->Close(), "write Parquet");
    output_->file->commit();
    return sink::summary_of(*writer_->metadata());
  }

 private:
  void open() {
    output_ = std::make_shared<sink::Output>(create_());
    auto opened = parquet::arrow::FileWriter::Open(
        *schema_->WithMetadata(arrow::key_value_metadata({sink::kNoteKey}, {note_})),
        arrow::default_memory_pool(), output_, sink::properties_for(*schema_),
        parquet::ArrowWriterProperties::Builder().store_schema()->build());
    output_->require_ok(opened.status(), "write Parquet");
    writer_ = std::move(opened).ValueUnsafe();
  }

  /// Writes the held batches as one row group.
  void flush() {
    if (!writer_) open();
    if (held_rows_ == 0) return;
    for (auto& batch : held_) batch = sink::cast_to(schema_, *batch);
    const auto table =
        sink::value_of(arrow::Table::FromRecordBatches(schema_, held_), "join the batches");
    output_->require_ok(writer_->WriteTable(*table, held_rows_), "write Parquet");
    held_.clear();
    held_rows_ = held_bytes_ = 0;
  }

  void discard() {
    // Arrow's writer finishes its file when it is destroyed, which must not reach the storage.
    if (output_) output_->file.reset();
    writer_.reset();
    output_.reset();
    held_.clear();
    held_rows_ = held_bytes_ = 0;
  }

  CreateFile create_;
  sink::SchemaPtr schema_;
  std::string note_;
  arrow::RecordBatchVector held_;
  int64_t held_rows_ = 0;
  int64_t held_bytes_ = 0;
  std::shared_ptr<sink::Output> output_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

ParquetSink::ParquetSink(CreateFile create, std::string_view schema, std::string note)
    : state_(std::make_unique<State>(std::move(create), sink::decode(schema), std::move(note))) {}

ParquetSink::~ParquetSink() = default;

bool ParquetSink::add(ArrowSchema* schema, ArrowArray* batch) {
  const auto given = sink::value_of(arrow::ImportRecordBatch(batch, schema), "take a batch");
  arrow::FieldVector fields;
  for (const auto& field : given->schema()->fields())
    fields.push_back(with_plain_layouts(field)->RemoveMetadata());
  const auto plain = sink::cast_to(arrow::schema(std::move(fields)), *given);
  // The caller may fill the same memory again for its next batch. Concatenating makes a copy.
  arrow::ArrayVector copies;
  arrow::FieldVector readable;
  for (int i = 0; i < plain->num_columns(); ++i) {
    copies.push_back(sink::value_of(arrow::Concatenate({plain->column(i)}), "copy a batch"));
    readable.push_back(sink::for_nulls_of(plain->schema()->field(i), *copies.back()->data()));
  }
  const auto copy = arrow::RecordBatch::Make(plain->schema(), plain->num_rows(), copies);
  return state_->add(sink::cast_to(arrow::schema(std::move(readable)), *copy));
}

ParquetSummary ParquetSink::commit() {
  return state_->commit();
}

std::string widest_schema(std::string_view first, std::string_view second) {
  return sink::encode(sink::widest(sink::decode(first), sink::decode(second)));
}

bool same_schema(std::string_view first, std::string_view second) {
  return first == second || sink::decode(first)->Equals(*sink::decode(second));
}

ParquetSummary summarize_parquet(const storage::FileSystem& files, const storage::FileInfo& file) {
  const auto input = std::make_shared<sink::Input>(files, file);
  parquet::arrow::FileReaderBuilder builder;
  input->require_ok(builder.Open(input), fmt::format("read '{}'", file.path));
  return sink::summary_of(*builder.raw_reader()->metadata());
}

void widen_parquet(const storage::FileSystem& files, const storage::FileInfo& file,
                   std::string_view schema) {
  const std::string what = fmt::format("read '{}'", file.path);
  const auto input = std::make_shared<sink::Input>(files, file);
  parquet::ArrowReaderProperties properties;
  properties.set_pre_buffer(false);
  parquet::arrow::FileReaderBuilder builder;
  input->require_ok(builder.Open(input), what);
  const ParquetSummary summary = sink::summary_of(*builder.raw_reader()->metadata());
  const auto reader = sink::value_of(builder.properties(properties)->Build(), what);
  ParquetSink::State output([&] { return files.create(file.path); }, sink::decode(schema),
                            summary.note);
  for (int group = 0; group < reader->num_row_groups(); ++group) {
    check_cancelled();
    const auto batches = reader->GetRecordBatchReader({group});
    input->require_ok(batches.status(), what);
    for (const auto& batch : **batches) {
      input->require_ok(batch.status(), what);
      output.add(*batch);
    }
  }
  output.commit();
}

}  // namespace headrace::formats
