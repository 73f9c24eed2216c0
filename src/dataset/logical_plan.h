#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "dataset/plan_json.h"
#include "headrace/dataset.h"
#include "headrace/fields.h"
#include "storage/local/file_descriptor.h"

/// The calls that made a dataset, as data.
namespace headrace::dataset::recipe {

struct ReadParquet {
  std::vector<std::string> paths;
  ParquetOptions options;
};
HEADRACE_FIELDS(ReadParquet, paths, options)
struct ReadImages {
  std::string root;
  ImageFolderOptions options;
};
HEADRACE_FIELDS(ReadImages, root, options)
struct ReadIdx {
  std::string images;
  IdxOptions options;
};
HEADRACE_FIELDS(ReadIdx, images, options)
struct ReadMds {
  std::vector<std::string> paths;
  MdsOptions options;
};
HEADRACE_FIELDS(ReadMds, paths, options)
struct ReadWebDataset {
  std::vector<std::string> paths;
  WebDatasetOptions options;
};
HEADRACE_FIELDS(ReadWebDataset, paths, options)
struct FromArrow {
  Buffer parquet;
};
HEADRACE_FIELDS(FromArrow, parquet)
struct FromArrays {
  Schema schema;
  std::vector<Buffer> values;
};
HEADRACE_FIELDS(FromArrays, schema, values)
struct Select {
  std::vector<std::string> columns;
};
HEADRACE_FIELDS(Select, columns)
struct Stack {
  std::string name;
  std::vector<std::string> columns;
  std::optional<DType> dtype;
};
HEADRACE_FIELDS(Stack, name, columns, dtype)
struct Cast {
  std::string column;
  DType dtype = DType::kFloat32;
};
HEADRACE_FIELDS(Cast, column, dtype)
struct DecodeImage {
  std::string column;
  std::vector<image::Step> steps;
  DecodeOptions options;
};
HEADRACE_FIELDS(DecodeImage, column, steps, options)
struct Cache {};
HEADRACE_FIELDS(Cache)
struct Repeat {
  int64_t times = 1;
};
HEADRACE_FIELDS(Repeat, times)
struct Limit {
  int64_t rows = 0;
};
HEADRACE_FIELDS(Limit, rows)

struct FillNull {
  std::string column;
  Value value;
};
HEADRACE_FIELDS(FillNull, column, value)
struct Pad {
  std::string column;
  int64_t length = 1;
  PadOptions options;
};
HEADRACE_FIELDS(Pad, column, length, options)
struct Lookup {
  std::string column;
  std::shared_ptr<const std::vector<Value>> vocabulary;
  std::optional<int64_t> unknown;
};
HEADRACE_FIELDS(Lookup, column, vocabulary, unknown)
struct Hash {
  std::string column;
  int64_t buckets = 1;
};
HEADRACE_FIELDS(Hash, column, buckets)
struct Split {
  std::vector<int64_t> sizes;
  int64_t part = 0;
  std::optional<uint64_t> seed;
};
HEADRACE_FIELDS(Split, sizes, part, seed)
struct Map {
  MapOptions options;
  std::string payload;
  std::optional<int64_t> processes;

  /// Stands for the function in the host cache, since nothing tells when its code has changed.
  std::string token;

  // These stay in the process.
  Transient<BatchFunction> function;
  Transient<std::shared_ptr<storage::FileDescriptor>> socket;
};
HEADRACE_FIELDS(Map, options, payload, processes, token, function, socket)

using Reader =
    std::variant<ReadParquet, ReadImages, ReadIdx, ReadMds, ReadWebDataset, FromArrow, FromArrays>;
using Verb = std::variant<Select, Stack, Cast, DecodeImage, Cache, Repeat, Limit, FillNull, Pad,
                          Lookup, Hash, Split, Map>;

struct Recipe {
  Reader reader;
  std::vector<Verb> verbs;
  std::string fingerprint;  ///< Of the files that the reader found.
};
HEADRACE_FIELDS(Recipe, reader, verbs, fingerprint)

std::string encode(const Recipe& recipe);
std::string encode(const std::vector<image::Step>& steps);

/// Throws DataError.
Recipe decode(std::string_view bytes);

/// What a process needs to know before it can run a `Map`.
struct MapSpec {
  Schema input;
  Schema output;
  std::string payload;
};
HEADRACE_FIELDS(MapSpec, input, output, payload)
std::string encode(const MapSpec& brief);
MapSpec decode_map_spec(std::string_view bytes);

}  // namespace headrace::dataset::recipe
