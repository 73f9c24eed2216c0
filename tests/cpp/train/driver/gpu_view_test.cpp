#include "train/driver/gpu_view.h"

#include <gmock/gmock.h>

namespace headrace::train {
namespace {

using testing::FieldsAre;

TEST(GpuView, ATrialSeesItsOwnGpusFirst) {
  EXPECT_THAT(rotated_view("", 4, 2, 0), FieldsAre("2", 0, "2,3,0,1"));
  EXPECT_THAT(rotated_view("GPU-a,GPU-b,GPU-c,-1", 3, 2, 1),
              FieldsAre("GPU-a", 1, "GPU-c,GPU-a,GPU-b"));
}

TEST(GpuView, WorkersThatStartTogetherSeeTheSameGpus) {
  const std::vector<std::string> reserved = {"5", "2", "7"};
  std::vector<GpuView> views;
  for (const std::string& gpu : reserved) {
    const GpuView view = view_beside(views, gpu, reserved);
    EXPECT_THAT(view, FieldsAre(gpu, std::ssize(views), "5,2,7"));
    views.push_back(view);
  }
}

TEST(GpuView, ANewWorkerTakesTheLowestFreeIndexOnWhicheverGpu) {
  const std::vector<std::string> reserved = {"2", "7", "3"};
  EXPECT_THAT(view_beside({{"7", 2}, {"2", 1}}, "3", reserved), FieldsAre("3", 0, "3,2,7"));
  EXPECT_THAT(view_beside({{"7", 2}, {"2", 0}}, "3", reserved), FieldsAre("3", 1, "2,3,7"));
}

TEST(GpuView, ASharedGpuIsListedOnce) {
  const std::vector<std::string> reserved = {"4", "4", "6"};
  const GpuView first = view_beside({}, "4", reserved);
  EXPECT_THAT(view_beside({first}, "4", reserved), FieldsAre("4", 0, "4,6"));
  EXPECT_THAT(view_beside({first, first}, "6", reserved), FieldsAre("6", 1, "4,6"));
}

}  // namespace
}  // namespace headrace::train
