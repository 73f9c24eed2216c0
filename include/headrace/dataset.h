#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "headrace/fields.h"
#include "headrace/image.h"
#include "headrace/map.h"
#include "headrace/read_options.h"
#include "headrace/schema.h"
#include "headrace/token_options.h"
#include "headrace/value.h"

struct ArrowArrayStream;

namespace headrace {

struct Plan;

struct DecodeOptions {
  /// For raw pixels, [height, width, 1, 3 or 4] as bytes: the columns with each row's size.
  std::optional<std::string> height;
  std::optional<std::string> width;

  bool exif_orientation = false;  ///< Turns an image as its file says, before the steps.

  /// Without it, files give RGB, and pixels keep their channels and their depth.
  std::optional<image::ColorMode> mode;

  bool draft = false;  ///< Lets a large JPEG be decoded at a half, a quarter or an eighth.

  /// Each becomes a column, in place of the image's. Its steps follow those that all views share.
  std::vector<image::NamedView> views;

  /// Columns that follow the geometry with nearest sampling. Files become int64 class numbers, and
  /// arrays keep their dtype.
  std::optional<std::vector<std::string>> masks;

  /// Images that get the same steps with the same draws. An empty list says that the other
  /// columns are not meant to follow, so that there is no warning of it.
  std::optional<std::vector<std::string>> paired;

  /// A column of boxes, which become float32[?, 4]. They are moved and clipped, and one that is
  /// left empty goes, with its item in each list of `box_labels`, and its instance mask.
  std::optional<std::string> boxes;
  image::BoxFormat box_format = image::BoxFormat::kXyxy;
  std::optional<std::vector<std::string>> box_labels;
};
HEADRACE_FIELDS(DecodeOptions, height, width, exif_orientation, mode, draft, views, masks, paired,
                boxes, box_format, box_labels)

struct PadOptions {
  Value value = int64_t{0};
  bool truncate = false;  ///< Cuts a longer list, which is otherwise a DataError.
};
HEADRACE_FIELDS(PadOptions, value, truncate)

/// The weights of a mix from `position` on, which is counted on across epochs. A source that is not
/// named has the weight 0.
struct MixStage {
  int64_t position = 0;
  std::vector<Value> sources;
  std::vector<double> weights;
};
HEADRACE_FIELDS(MixStage, position, sources, weights)

struct MixOptions {
  /// By default, `mix` weighs its sources by their rows, and `balance` its classes equally.
  std::vector<MixStage> weights;
  std::optional<int64_t> rows;  ///< Of an epoch. By default, as many as all sources have.
};
HEADRACE_FIELDS(MixOptions, weights, rows)

/// An immutable plan: which files to read, and what to do to their rows. A cheap, thread-safe
/// handle. Verbs check their arguments at once, and throw ArgumentError; rows are read by a Loader.
class Dataset {
 public:
  explicit Dataset(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  [[nodiscard]] int64_t size() const;
  [[nodiscard]] Schema schema() const;

  /// An estimate of the size of a row in a batch.
  [[nodiscard]] int64_t row_bytes() const;

  /// How many row groups, shards or image files hold the rows.
  [[nodiscard]] int64_t blocks() const;

  /// The class names of `read_images` or of a Hugging Face table, by label. If columns have
  /// different ones, they are those of the column "label".
  [[nodiscard]] const std::vector<std::string>& classes() const;

  /// The class names of each column that has some.
  [[nodiscard]] std::map<std::string, std::vector<std::string>> classes_by_column() const;

  /// Keeps these columns, in this order; a struct's name means all its fields. Columns that nothing
  /// needs are never read.
  [[nodiscard]] Dataset select(const std::vector<std::string>& columns) const;

  /// Gives columns new names, all at once. A struct's name stands for all its fields.
  [[nodiscard]] Dataset rename(const std::map<std::string, std::string>& names) const;

  /// These keep the rows that pass, in their order and with new ids. They test every row now, as in
  /// epoch 0 of seed 0. The program's function gives one bool column.
  [[nodiscard]] Dataset filter(const Filters& conditions, const FilterOptions& options = {}) const;
  [[nodiscard]] Dataset filter_rows(const RowPredicate& keep,
                                    const FilterOptions& options = {}) const;
  [[nodiscard]] Dataset filter_in_processes(const MapProgram& program,
                                            const FilterOptions& options) const;

  /// Turns number columns into one [rows, k] column, flattening any that have a shape. Without
  /// `dtype` they must agree on one. They leave the schema, but later verbs can still name them.
  [[nodiscard]] Dataset stack(const std::string& name, const std::vector<std::string>& columns,
                              std::optional<DType> dtype = std::nullopt) const;

  /// Converts a column. Floats round to nearest, or towards zero into integers; a value that the
  /// new type cannot hold is a DataError when its row is read.
  [[nodiscard]] Dataset cast(const std::string& column, DType dtype) const;

  /// Also gives the rows a shape: "float32[3, 4]", or "float32[?, 4]" for any number of items. A
  /// flat list is cut into that shape. A row that does not fit is a bad row.
  [[nodiscard]] Dataset cast(const std::string& column, const std::string& type) const;

  /// These compute `x * factor + offset` and `log(1 + x)`, in lists too. The result is float64 for
  /// a float64 column, and else float32. Nulls stay nulls.
  [[nodiscard]] Dataset scale(const std::string& column, double factor, double offset = 0) const;
  [[nodiscard]] Dataset log1p(const std::string& column) const;

  /// Puts `value` in the place of a column's nulls. A null list becomes an empty one.
  [[nodiscard]] Dataset fill_null(const std::string& column, const Value& value) const;

  /// Turns a column of lists into a [rows, length, ...] one.
  [[nodiscard]] Dataset pad(const std::string& column, int64_t length,
                            const PadOptions& options = {}) const;

  /// Makes a loader pad the lists in each batch to the longest of them.
  [[nodiscard]] Dataset pad_to_longest(const std::string& column,
                                       const Value& value = int64_t{0}) const;

  /// Adds a column `mask` of lists, with an int64 1 for each item of `column`, to be padded with
  /// it.
  [[nodiscard]] Dataset add_mask(const std::string& column, const std::string& mask) const;

  /// A mix whose sources are the rows of each value of `column`. It reads the column now.
  [[nodiscard]] Dataset balance(const std::string& column, const MixOptions& options = {}) const;

  /// What `Batch::sources` stands for: the keys of a mix, or the values of a balanced column.
  [[nodiscard]] std::vector<Value> sources() const;

  /// The vocabulary that `lookup` gave this column. For any other, its distinct values in order,
  /// which this reads the column for, and of those the ones that occur at least `min_count` times.
  [[nodiscard]] std::vector<Value> vocabulary(const std::string& column,
                                              int64_t min_count = 1) const;

  /// Replaces texts or integers, in lists too, by their int64 index in `vocabulary`. A value that
  /// is not in it becomes `unknown`, or else is a DataError.
  [[nodiscard]] Dataset lookup(const std::string& column, const std::vector<Value>& vocabulary,
                               std::optional<int64_t> unknown = std::nullopt) const;

  /// Replaces them by XXH3 of their bytes (eight, for an integer), modulo `buckets`.
  [[nodiscard]] Dataset hash(const std::string& column, int64_t buckets) const;

  /// These replace all columns by what a function makes of them, in each epoch anew. Only the last
  /// can be serialised.
  [[nodiscard]] Dataset map(const RowFunction& function, const MapOptions& options) const;
  [[nodiscard]] Dataset map_batches(const BatchFunction& function, const MapOptions& options) const;
  [[nodiscard]] Dataset map_in_processes(const MapProgram& program,
                                         const MapOptions& options) const;

  /// Gives each row the bytes of the file that `column` names, which is read when the row is
  /// needed. A missing file makes a bad row.
  [[nodiscard]] Dataset load_files(const std::string& column,
                                   const LoadFilesOptions& options = {}) const;

  /// Runs `steps` on a column of image files, decoded images or pixel arrays.
  [[nodiscard]] Dataset decode_image(const std::string& column,
                                     const std::vector<image::Step>& steps = {},
                                     const DecodeOptions& options = {}) const;

  /// Puts documents, which are lists of equal lengths in `columns`, into rows of `length`. It adds
  /// "position_ids" and "segment_ids", and leaves out all other columns. Integers become int64.
  [[nodiscard]] Dataset pack(const std::vector<std::string>& columns, int64_t length,
                             const PackOptions& options = {}) const;

  /// The counts of the last `pack`, or else of a `read_tokens` that gave rows of one length.
  [[nodiscard]] std::optional<TokenCounts> packing() const;

  /// So many copies of the rows, one after another, each with ids and random draws of its own.
  [[nodiscard]] Dataset repeat(int64_t times) const;

  /// The first `rows` rows, or all if there are fewer.
  [[nodiscard]] Dataset limit(int64_t rows) const;

  /// Parts that hold each row once, with these shares or numbers of the rows, and ids of their own.
  /// With a seed, each has its share of every 64 rows, at random; without, they follow each other.
  [[nodiscard]] std::vector<Dataset> split(const std::vector<double>& shares,
                                           std::optional<uint64_t> seed = 0) const;
  [[nodiscard]] std::vector<Dataset> split_rows(const std::vector<int64_t>& rows,
                                                std::optional<uint64_t> seed = 0) const;

  /// The first rows that are not bad, read now and past any cache, as in epoch 0 of seed 0.
  [[nodiscard]] std::vector<Batch> head(int64_t rows) const;

  /// The same as one batch, whose nulls stay in its columns' `gaps`. It warns of bad rows.
  [[nodiscard]] Batch first_rows(int64_t rows) const;

  /// So many rows from the id `first` on, read in the same way. A bad row is a DataError.
  [[nodiscard]] Batch slice(int64_t first, int64_t rows) const;

  /// Computes the rows so far once, and keeps them in the host cache.
  [[nodiscard]] Dataset cache() const;

  /// The plan as bytes, for another process. They hold the list of files, their footers and the
  /// results of filters. They also hold the reader's `StorageOptions` as given, keys included, but
  /// nothing from the environment.
  [[nodiscard]] std::string serialize() const;

  /// The same, for other processes of this host. A large array or table is not copied into the
  /// bytes. They name its file, or a shared copy, and so open only while `lease` is held.
  struct HostPlan {
    std::string bytes;
    std::shared_ptr<const void> lease;
  };
  [[nodiscard]] HostPlan serialize_for_host() const;

  /// Opens the same files again, and none that were added. Throws DataError if one has changed.
  static Dataset deserialize(std::string_view bytes);

  [[nodiscard]] const std::shared_ptr<const Plan>& plan() const { return plan_; }

 private:
  std::shared_ptr<const Plan> plan_;
};

/// Reads files, folders or globs, whatever the files' endings, in sorted order.
Dataset read_parquet(const std::vector<std::string>& paths, const ParquetOptions& options = {});

/// These read files, folders, globs or brace patterns, plain or with gzip, zstd or bzip2. They go
/// through all the text now, unless the host cache knows it. JSON has an object on each line, or
/// one array of objects. `read_text` gives the column "text", with a row for each line.
Dataset read_csv(const std::vector<std::string>& paths, const CsvOptions& options = {});
Dataset read_json(const std::vector<std::string>& paths, const JsonOptions& options = {});
Dataset read_text(const std::vector<std::string>& paths, const TextOptions& options = {});

/// Reads class folders of images, as columns "image" (encoded) and "label" (int64). A flat folder
/// or a glob gives no labels.
Dataset read_images(const std::string& root, const ImageFolderOptions& options = {});

/// Reads the images of files, folders and globs, in the order given and without labels.
Dataset read_image_list(const std::vector<std::string>& paths,
                        const ImageFolderOptions& options = {});

/// Reads files, folders and globs, in the order given, as columns "path" and "bytes".
Dataset read_files(const std::vector<std::string>& paths, const FilesOptions& options = {});

/// Reads IDX files, plain or gzip, as columns "image" and "label" (int64, if it holds integers).
Dataset read_idx(const std::string& images, const IdxOptions& options = {});

/// Reads token files as the column "input_ids": flat .bin and .npy files, and Megatron's .bin with
/// its .idx. A path is a file, a folder, a glob, a brace pattern or Megatron's prefix.
Dataset read_tokens(const std::vector<std::string>& paths, const TokenOptions& options = {});

/// Reads Mosaic's MDS. A path is an index.json or its folder, or a glob of those.
Dataset read_mds(const std::vector<std::string>& paths, const MdsOptions& options = {});

/// Reads tar shards: files, folders, globs or brace patterns such as "train-{000..146}.tar".
Dataset read_webdataset(const std::vector<std::string>& paths,
                        const WebDatasetOptions& options = {});

/// The rows of one dataset after those of another. They must have the same columns, in any order;
/// types are widened as between Parquet files.
Dataset concat(const std::vector<Dataset>& datasets);

/// Interleaves datasets, so that every step has each one's share. Each is read in passes of its
/// own, which run on across epochs. `keys` are texts or integers, by which a cursor knows the
/// sources.
Dataset mix(const std::vector<Value>& keys, const std::vector<Dataset>& datasets,
            const MixOptions& options = {});

/// Reads Arrow IPC files and streams, Feather files, and Hugging Face's `save_to_disk` folders.
Dataset read_arrow(const std::vector<std::string>& paths, const ArrowOptions& options = {});

/// Copies all rows of a stream of Arrow's C interface, and releases it. `nested` is as in
/// `ParquetOptions`.
Dataset from_arrow(ArrowArrayStream* stream, bool nested = false);

/// Reads arrays in place, so they must not change. `values` has the rows of each field.
Dataset from_arrays(const Schema& schema, const std::vector<Buffer>& values);

}  // namespace headrace
