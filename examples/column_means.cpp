// Shuffles Parquet files, and prints the mean of some columns in each of two epochs.
//
//     column_means data/table labels one_hot0

#include <cstdio>
#include <string>
#include <vector>

#include "headrace/headrace.h"

int main(int argc, char** argv) try {
  if (argc < 3) {
    std::fputs("usage: column_means PATH COLUMN...\n", stderr);
    return 2;
  }
  const std::vector<std::string> names(argv + 2, argv + argc);
  const headrace::Dataset table =
      headrace::read_parquet({argv[1]}).stack("x", names, headrace::DType::kFloat64).select({"x"});
  headrace::Loader loader(table, {.batch_size = 50'000, .shuffle = headrace::Shuffle::kGlobal});

  for (int epoch = 0; epoch < 2; ++epoch) {
    std::vector<double> sums(names.size());
    for (const headrace::Batch& batch : loader) {
      const auto values = batch["x"].values.as<const double>();
      for (size_t i = 0; i < values.size(); ++i) sums[i % sums.size()] += values[i];
    }
    for (size_t i = 0; i < names.size(); ++i) {
      std::printf("epoch %d, %s: %.6f\n", epoch, names[i].c_str(),
                  sums[i] / static_cast<double>(table.size()));
    }
  }
} catch (const headrace::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
