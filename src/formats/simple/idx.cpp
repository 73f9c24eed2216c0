#include "formats/simple/idx.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "core/limits.h"
#include "formats/io/byte_stream.h"
#include "headrace/byte_size.h"
#include "storage/listing/file_set.h"
#include "storage/remote/prefetched_file.h"

namespace headrace::formats {
namespace {

struct Header {
  Field field;
  int64_t rows = 0;
};

std::optional<DType> dtype_from_code(uint8_t code) {
  switch (code) {
    case 0x08:
      return DType::kUInt8;
    case 0x09:
      return DType::kInt8;
    case 0x0b:
      return DType::kInt16;
    case 0x0c:
      return DType::kInt32;
    case 0x0d:
      return DType::kFloat32;
    case 0x0e:
      return DType::kFloat64;
    default:
      return std::nullopt;
  }
}

/// IDX numbers are big-endian.
void swap_bytes(std::span<std::byte> values, int64_t width) {
  if (width == 1) return;
  for (auto value = values.begin(); value != values.end(); value += width) {
    std::reverse(value, value + width);
  }
}

Header read_header(ByteStream& stream, const storage::FileInfo& file) {
  std::array<uint8_t, 4> magic{};
  stream.read(std::as_writable_bytes(std::span(magic)));
  const auto dtype = dtype_from_code(magic[2]);
  if (magic[0] != 0 || magic[1] != 0 || !dtype || magic[3] == 0) {
    fail<DataError>("'{}' is not an IDX file: it does not start with IDX's type and rank",
                    file.path);
  }
  std::vector<uint32_t> extents(magic[3]);
  stream.read(std::as_writable_bytes(std::span(extents)));
  swap_bytes(std::as_writable_bytes(std::span(extents)), sizeof(uint32_t));

  auto bytes = static_cast<double>(size_of(*dtype));
  for (const uint32_t extent : extents) bytes *= std::max<uint32_t>(extent, 1);
  constexpr double kMaxGzipRatio = 1032;
  const auto header_bytes = static_cast<double>(4 + (4 * extents.size()));
  const auto size = static_cast<double>(file.size);
  const double room = stream.compressed() ? size * kMaxGzipRatio : size - header_bytes;
  if (std::ranges::count(extents, 0) > 0) fail<DataError>("'{}' holds no values", file.path);
  if (bytes > room) {
    fail<DataError>(
        "'{}' is truncated: its header promises {:.0f} bytes of values, but the file "
        "has {} bytes; fetch it again",
        file.path, bytes, file.size);
  }
  if (bytes / extents.front() > kMaxRowBytes) {
    fail<DataError>("the rows of '{}' are over the limit of {}", file.path,
                    format_bytes(kMaxRowBytes));
  }
  return {{.dtype = *dtype, .shape = {extents.begin() + 1, extents.end()}}, extents.front()};
}

/// What a reader of `ids` is likely to read of a file.
storage::ReadRange estimate_range(const storage::FileInfo& file, Range ids, int64_t rows) {
  const int64_t row_bytes = divide_up(file.size, rows);
  const int64_t end = std::min(ids.end * row_bytes, file.size);
  return {.bytes = {0, file.size},
          .wanted = {ids.begin * (file.size / rows), end},
          .head_bytes = 4 * kKiB};
}

class IdxScanner : public Scanner {
 public:
  IdxScanner(const storage::FileSet& files, const Manifest& manifest, Range ids,
             std::span<const int> columns, const BufferPool& pool)
      : rows_left_(manifest.rows() - ids.begin) {
    for (const int column : columns) {
      const storage::FileInfo& file = files.files[column];
      std::shared_ptr<const storage::File> opened = files.open(column);
      if (manifest.remote) {
        const std::array ranges = {estimate_range(file, ids, manifest.rows())};
        opened = storage::prefetch(opened, file.size, ranges, pool).front();
      }
      auto stream = std::make_unique<ByteStream>(std::move(opened), file);
      const Field field = read_header(*stream, file).field;
      stream->skip(ids.begin * field.row_bytes());
      inputs_.push_back({std::move(stream), size_of(field.dtype), file.path});
    }
  }

  void next(int64_t rows, std::span<Column> out) override {
    rows_left_ -= rows;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      const auto values = out[i].values.as<std::byte>();
      inputs_[i].stream->read(values);
      swap_bytes(values, inputs_[i].width);
      if (rows_left_ == 0 && !inputs_[i].stream->at_end()) {
        fail<DataError>("'{}' is damaged: it holds more values than its header says",
                        inputs_[i].path);
      }
    }
  }

 private:
  struct Input {
    std::unique_ptr<ByteStream> stream;
    int64_t width;
    std::string path;
  };
  std::vector<Input> inputs_;
  int64_t rows_left_;
};

class IdxSource : public Source {
 public:
  explicit IdxSource(storage::FileSet files) : files_(std::move(files)) {
    for (size_t i = 0; i < files_.files.size(); ++i) {
      const storage::FileInfo& file = files_.files[i];
      ByteStream stream(files_.open(i), file);
      Header header = read_header(stream, file);
      if (i == 0) manifest_.block_starts.push_back(header.rows);
      if (header.rows != manifest_.rows()) {
        fail<DataError>("'{}' has {} rows, but '{}' has {}; they are no pair", file.path,
                        header.rows, files_.files[0].path, manifest_.rows());
      }
      header.field.name = i == 0 ? "image" : "label";
      manifest_.cell_bytes.push_back(header.field.row_bytes());
      manifest_.row_bytes += header.field.row_bytes();
      manifest_.schema.push_back(std::move(header.field));
    }
    manifest_.fingerprint = files_.fingerprint().add(manifest_.rows()).hex();
    manifest_.title = files_.files[0].path;
    manifest_.remote = files_.file_system->remote();
  }

  [[nodiscard]] std::unique_ptr<Scanner> scan(Range ids, std::span<const int> columns,
                                              const BufferPool& pool) const override {
    return std::make_unique<IdxScanner>(files_, manifest_, ids, columns, pool);
  }

  [[nodiscard]] int64_t scanner_bytes(std::span<const int> columns) const override {
    int64_t bytes = 2 * ByteStream::kBufferBytes * std::ssize(columns);
    if (!manifest_.remote) return bytes;
    for (const int column : columns) {
      const storage::FileInfo& file = files_.files[column];
      const std::array ranges = {estimate_range(file, {0, manifest_.rows()}, manifest_.rows())};
      bytes += storage::FetchPlan(ranges, file.size).memory_bytes;
    }
    return bytes;
  }

  [[nodiscard]] bool may_have_gaps(int /*column*/) const override { return false; }

  [[nodiscard]] std::string identity() const override { return files_.identity(); }

  [[nodiscard]] std::string locate(int64_t id) const override {
    return fmt::format("row {} of '{}'", id, manifest_.title);
  }

 private:
  storage::FileSet files_;
};

}  // namespace

storage::FileSet find_idx_files(const std::vector<std::string>& paths,
                                const StorageOptions& storage) {
  const auto system = storage::file_system_for_all(paths, storage);
  std::vector<storage::FileInfo> files;
  for (const std::string& path : paths) {
    const auto info = system->stat(path);
    if (!info) fail<NotFoundError>("'{}' does not exist", path);
    if (info->folder) {
      fail<ArgumentError>("'{}' is a folder; read_idx takes the images' file and the labels' file",
                          path);
    }
    files.push_back(*info);
  }
  return {system, std::move(files)};
}

SourcePtr open_idx(const storage::FileSet& files) {
  return std::make_shared<IdxSource>(files);
}

}  // namespace headrace::formats
