#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "headrace/dataset.h"
#include "storage/local/file_descriptor.h"

/// The calls that made a dataset, as data.
namespace headrace::recipe {

struct ReadParquet {
  std::vector<std::string> paths;
  ParquetOptions options;
};
struct ReadImages {
  std::string root;
  ImageFolderOptions options;
};
struct ReadIdx {
  std::string images;
  IdxOptions options;
};
struct ReadMds {
  std::vector<std::string> paths;
  MdsOptions options;
};
struct ReadWebDataset {
  std::vector<std::string> paths;
  WebDatasetOptions options;
};
struct FromArrow {
  Buffer parquet;
};
struct FromArrays {
  Schema schema;
  std::vector<Buffer> values;
};
struct Select {
  std::vector<std::string> columns;
};
struct Stack {
  std::string name;
  std::vector<std::string> columns;
  std::optional<DType> dtype;
};
struct Cast {
  std::string column;
  DType dtype = DType::kFloat32;
};
struct DecodeImage {
  std::string column;
  std::vector<image::Step> steps;
  DecodeOptions options;
};
struct Cache {};
struct Repeat {
  int64_t times = 1;
};
struct Limit {
  int64_t rows = 0;
};

struct FillNull {
  std::string column;
  Value value;
};
struct Pad {
  std::string column;
  int64_t length = 1;
  PadOptions options;
};
struct Lookup {
  std::string column;
  std::shared_ptr<const std::vector<Value>> vocabulary;
  std::optional<int64_t> unknown;
};
struct Hash {
  std::string column;
  int64_t buckets = 1;
};
struct Split {
  std::vector<int64_t> sizes;
  int64_t part = 0;
  std::optional<uint64_t> seed;
};
struct Map {
  MapOptions options;
  std::string payload;
  std::optional<int64_t> processes;

  /// Stands for the function in the host cache, since nothing tells when its code has changed.
  std::string token;

  // These stay in the process.
  BatchFunction function;
  std::shared_ptr<FileDescriptor> socket;
};

using Reader =
    std::variant<ReadParquet, ReadImages, ReadIdx, ReadMds, ReadWebDataset, FromArrow, FromArrays>;
using Verb = std::variant<Select, Stack, Cast, DecodeImage, Cache, Repeat, Limit, FillNull, Pad,
                          Lookup, Hash, Split, Map>;

struct Recipe {
  Reader reader;
  std::vector<Verb> verbs;
  std::string fingerprint;  ///< Of the files that the reader found.
};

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
std::string encode(const MapSpec& brief);
MapSpec decode_map_spec(std::string_view bytes);

}  // namespace headrace::recipe
