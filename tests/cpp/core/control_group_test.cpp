#include "core/control_group.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "temporary_folder.h"

namespace headrace {
namespace {

class ControlGroupsTest : public testing::Test {
 protected:
  void put(const std::string& name, const std::string& text) const {
    const std::filesystem::path path = folder.path() + '/' + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }

  void put_quota(const std::string& group, const std::string& quota) const {
    put(group + "/cpu.cfs_quota_us", quota);
    put(group + "/cpu.cfs_period_us", "100000");
  }

  TemporaryFolder folder;
  ControlGroups groups{.listing = folder.path() + "/listing", .mounts = folder.path()};
};

TEST_F(ControlGroupsTest, WithoutGroupsThereIsNoLimit) {
  EXPECT_EQ(groups.cpus(), std::nullopt);
  EXPECT_EQ(groups.memory_bytes(), std::nullopt);
}

TEST_F(ControlGroupsTest, TheLowestLimitAboveANestedGroupOfVersionOneApplies) {
  put("listing", "5:cpuset:/other\n4:memory:/slurm/job/step\n3:cpuacct,cpu:/slurm/job/step\n0::/");
  put("memory/memory.limit_in_bytes", "9223372036854771712");
  put("memory/slurm/job/memory.limit_in_bytes", "1000");
  put("memory/slurm/job/step/memory.limit_in_bytes", "2000");
  put("memory/slurm/other/memory.limit_in_bytes", "10");
  put_quota("cpu", "-1");
  put_quota("cpu/other", "100000");
  put_quota("cpu/slurm/job", "800000");
  put_quota("cpu/slurm/job/step", "250000");
  EXPECT_EQ(groups.memory_bytes(), 1000);
  EXPECT_EQ(groups.cpus(), 3);
}

TEST_F(ControlGroupsTest, TheLowestLimitAboveANestedGroupOfVersionTwoApplies) {
  put("listing", "0::/job/step");
  put("job/memory.max", "1000");
  put("job/step/memory.max", "max");
  put("job/cpu.max", "max 100000");
  put("job/step/cpu.max", "400000 100000");
  EXPECT_EQ(groups.memory_bytes(), 1000);
  EXPECT_EQ(groups.cpus(), 4);
}

TEST_F(ControlGroupsTest, AContainerMayHaveItsOwnGroupMountedAsTheRoot) {
  put("listing", "4:memory:/docker/abc/inner\n3:cpu:/docker/abc");
  put("memory/memory.limit_in_bytes", "2000");
  put("memory/inner/memory.limit_in_bytes", "1000");
  put_quota("cpu", "200000");
  EXPECT_EQ(groups.memory_bytes(), 1000);
  EXPECT_EQ(groups.cpus(), 2);
}

}  // namespace
}  // namespace headrace
