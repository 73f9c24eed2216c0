#include "headrace/batch.h"

#include <dlpack/dlpack.h>
#include <gtest/gtest.h>

#include "core/memory/buffer_pool.h"
#include "headrace/error.h"

namespace headrace {
namespace {

TEST(Batch, ADlpackTensorSharesTheColumnAndKeepsItAlive) {
  const BufferPool pool(0);
  const Schema schema = {{.name = "x", .dtype = DType::kFloat32, .shape = {4}},
                         {.name = "text", .kind = Kind::kString}};
  Batch batch{std::make_shared<Schema>(schema), {{pool.allocate(32)}, {}}, {}, 2, 2};
  EXPECT_THROW(static_cast<void>(batch.to_dlpack("text")), ArgumentError);
  DLManagedTensor* managed = batch.to_dlpack("x");
  const DLTensor& tensor = managed->dl_tensor;
  EXPECT_EQ(tensor.data, batch["x"].values.data());
  EXPECT_EQ(std::vector(tensor.shape, tensor.shape + tensor.ndim), (std::vector<int64_t>{2, 4}));
  EXPECT_EQ(tensor.dtype.code, kDLFloat);
  EXPECT_EQ(tensor.dtype.bits, 32);
  batch = {};
  EXPECT_GT(pool.used_bytes(), 0);
  managed->deleter(managed);
  EXPECT_EQ(pool.used_bytes(), 0);
}

}  // namespace

}  // namespace headrace
