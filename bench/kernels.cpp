// The inner loops, one thread each, on data that mostly stays in the CPU's cache.

#include <benchmark/benchmark.h>

#include <numeric>
#include <vector>

#include "core/column/take.h"
#include "core/memory/buffer_pool.h"
#include "core/random.h"
#include "dataset/records/narrow_codec.h"
#include "dataset/records/narrow_packer.h"
#include "dataset/records/record_layout.h"
#include "formats/io/snappy.h"
#include "formats/parquet/decode/rle_decoder.h"
#include "generate/photo_image.h"
#include "image/pipeline.h"
#include "image/processor.h"
#include "order/permutation.h"

namespace headrace {
namespace {

constexpr int64_t kRows = 2048;

/// Those of the generated table's features.
const std::vector<uint8_t> kWidths = {2, 1, 1, 1, 1, 2, 1, 1, 1, 2, 2, 3, 3, 2, 3, 3, 3, 1, 1};

template <typename Body>
void repeat(benchmark::State& state, int64_t items, const Body& body) {
  while (state.KeepRunning()) {
    body();
    benchmark::ClobberMemory();
  }
  state.SetItemsProcessed(state.iterations() * items);
}

void permute(benchmark::State& state) {
  const order::Permutation permutation(state.range(0), 1);
  std::vector<int64_t> indices(kRows);
  std::iota(indices.begin(), indices.end(), 0);
  repeat(state, kRows, [&] { permutation.apply(indices); });
}
BENCHMARK(permute)->Arg(32768)->Arg(8'000'000)->Arg(400'000'000'000);

void look_up_indices(benchmark::State& state) {
  const auto width = static_cast<uint8_t>(state.range(0));
  const std::vector<uint64_t> dictionary(size_t{1} << width, 7);
  std::vector<uint8_t> page = {0x81, 0x04};  // One packed run of 256 groups.
  for (Random random(1); std::ssize(page) < kRows * width / 8 + 2;) page.push_back(random.bits());
  std::vector<uint64_t> values(kRows);
  std::vector<uint32_t> indices(kRows);
  repeat(state, kRows, [&] {
    formats::RleDecoder decoder(std::as_bytes(std::span(page)), width, dictionary.size());
    if (!decoder.read(std::span(indices))) state.SkipWithError("damaged");
    take_values(std::as_bytes(std::span(dictionary)).data(), sizeof(uint64_t), indices,
                std::as_writable_bytes(std::span(values)).data());
  });
}
BENCHMARK(look_up_indices)->Arg(8)->Arg(17);

/// Three bytes of a literal and five of a copy for each value, as small int64 are compressed.
void expand_snappy(benchmark::State& state) {
  std::vector<uint8_t> block = {0x80, 0x80, 0x01, 7 << 2, 0, 0, 0, 0, 0, 0, 0, 0};
  for (int64_t i = 1; i < kRows; ++i) block.insert(block.end(), {2 << 2, 1, 2, 3, 5, 8});
  std::vector<std::byte> out((8 * kRows) + formats::snappy::kSlackBytes);
  repeat(state, kRows, [&] {
    if (!formats::snappy::decompress(std::as_bytes(std::span(block)), out.data())) {
      state.SkipWithError("damaged");
    }
  });
}
BENCHMARK(expand_snappy);

void pack_narrow_rows(benchmark::State& state) {
  const std::vector<int64_t> values(kWidths.size() * kRows, 200);
  std::vector<dataset::NarrowPacker::Input> inputs;
  std::vector<const std::byte*> columns;
  for (const int width : kWidths) {
    columns.push_back(reinterpret_cast<const std::byte*>(&values[inputs.size() * kRows]));
    inputs.push_back({width});
  }
  const dataset::NarrowPacker packer(inputs);
  std::vector<std::byte> out(kRows * dataset::NarrowCodec(kWidths).row_bytes());
  repeat(state, kRows, [&] {
    if (packer.pack(columns, kRows, out.data())) state.SkipWithError("a misfit");
  });
}
BENCHMARK(pack_narrow_rows);

/// This one does wait for memory.
void gather_records(benchmark::State& state) {
  constexpr int64_t kStoredRows = 4'000'000;
  const dataset::NarrowCodec codec(kWidths);
  dataset::RecordLayout layout({Field{.shape = {codec.row_bytes()}}});
  if (state.range(0) != 0) layout.set_codec(0, codec);
  const Buffer store = allocate_buffer(kStoredRows * layout.fixed_bytes());
  std::ranges::fill(store.as<uint8_t>(), 1);
  std::vector<Column> out = {{allocate_buffer(kRows * 4 * codec.row_values())}};
  std::vector<const std::byte*> records(kRows);
  Random random(1);
  repeat(state, kRows, [&] {
    for (auto& record : records) {
      record = store.data() + (random.below(kStoredRows) * layout.fixed_bytes());
    }
    layout.unpack(records, std::array{0}, out);
  });
}
BENCHMARK(gather_records)->ArgName("widened")->Arg(0)->Arg(1);

void transform_photo(benchmark::State& state, bool encoded, image::Format format) {
  constexpr image::Size kSize{375, 500};
  const std::vector<uint8_t> pixels(3 * image::area(kSize), 99);
  const std::vector<std::byte> file = generate::synthetic_photo(0, kSize.width, Random(1));
  const image::Pipeline pipeline(std::vector<image::Step>{image::RandomResizedCrop{{224, 224}},
                                                          image::RandomHorizontalFlip{},
                                                          image::Normalize{{0.45}, {0.22}}});
  const Buffer out = allocate_buffer(int64_t{4} * 3 * 224 * 224);
  const image::Input input = encoded
                                 ? image::Input(file)
                                 : image::View::interleaved(pixels.data(), kSize, kSize.width * 3);
  image::Processor& processor = image::Processor::of_this_thread();
  image::Plan plan;
  uint64_t draw = 0;
  repeat(state, 1, [&] {
    const Random random(make_key(draw++));
    processor.load(input, {}, [&](image::Size size) {
      pipeline.make_plan(size, random, random, plan);
      return std::span(&plan, 1);
    });
    const bool normalized = format.dtype != DType::kUInt8;
    processor.render(plan, {out.data(), format, normalized ? &pipeline.normalization() : nullptr});
  });
}
BENCHMARK_CAPTURE(transform_photo, jpeg, true, {DType::kFloat32});
BENCHMARK_CAPTURE(transform_photo, uint8, false, {DType::kUInt8});
BENCHMARK_CAPTURE(transform_photo, float32, false, {DType::kFloat32});
BENCHMARK_CAPTURE(transform_photo, float16, false, {DType::kFloat16});
BENCHMARK_CAPTURE(transform_photo, bfloat16, false, {DType::kBFloat16});
BENCHMARK_CAPTURE(transform_photo, bfloat16_channels_last, false,
                  (image::Format{DType::kBFloat16, true}));

}  // namespace

}  // namespace headrace
