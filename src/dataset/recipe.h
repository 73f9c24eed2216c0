#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "headrace/dataset.h"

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
};
struct Cache {};
struct Repeat {
  int64_t times = 1;
};
struct Limit {
  int64_t rows = 0;
};

using Reader = std::variant<ReadParquet, ReadImages, ReadIdx>;
using Verb = std::variant<Select, Stack, Cast, DecodeImage, Cache, Repeat, Limit>;

struct Recipe {
  Reader reader;
  std::vector<Verb> verbs;
  std::string fingerprint;  ///< Of the files that the reader found.
};

std::string encode(const Recipe& recipe);
std::string encode(const std::vector<image::Step>& steps);

/// Throws DataError.
Recipe decode(std::string_view bytes);

}  // namespace headrace::recipe
