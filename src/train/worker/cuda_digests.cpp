#include "headrace/adapter/cuda_digests.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <mutex>

#include "core/fail.h"

namespace headrace {
namespace {

// The kernel's text has these three numbers too.
constexpr size_t kPiecesInLaunch = 128;
constexpr uint64_t kBlockBytes = 65536;
constexpr unsigned kBlockThreads = 256;

/// An entry of the table that the kernel gets as its argument, which saves a copy to the GPU.
struct LaunchPiece {
  DeviceBytes bytes;
  uint64_t first_block = std::numeric_limits<uint64_t>::max();
};
static_assert(sizeof(LaunchPiece) == 24);

// The driver compiles this for its GPU. A piece is read as 64-bit words, of which the last is
// filled with zeros. Each word is mixed with the offset of its end, and the results are added up.
// `plain_digest` in the Python package is the same function.
constexpr const char* kDigestKernel = R"(
.version 6.0
.target sm_60
.address_size 64

.visible .entry add_digests(.param .u64 sums, .param .align 8 .b8 pieces[3072]) {
  .reg .pred yes, aligned;
  .reg .b32 index, step, probe, thread, low, high;
  .reg .b64 block, table, entry, first, address, size, offset, end, word_end, at, word, other, sum;

  // A binary search finds the last piece that starts at this block or before it.
  mov.u32 probe, %ctaid.x;
  cvt.u64.u32 block, probe;
  mov.u64 table, pieces;
  mov.u32 index, 0;
  mov.u32 step, 64;
SEARCH:
  add.u32 probe, index, step;
  mad.wide.u32 entry, probe, 24, table;
  ld.param.u64 first, [entry+16];
  setp.le.u64 yes, first, block;
  @yes mov.u32 index, probe;
  shr.u32 step, step, 1;
  setp.ne.u32 yes, step, 0;
  @yes bra SEARCH;

  mad.wide.u32 entry, index, 24, table;
  ld.param.u64 address, [entry];
  ld.param.u64 size, [entry+8];
  ld.param.u64 first, [entry+16];
  sub.u64 offset, block, first;
  mul.lo.u64 offset, offset, 65536;
  add.u64 end, offset, 65536;
  min.u64 end, end, size;
  mov.u32 thread, %tid.x;
  mad.wide.u32 offset, thread, 8, offset;
  and.b64 other, address, 7;
  setp.eq.u64 aligned, other, 0;
  mov.u64 sum, 0;

WORD:
  setp.ge.u64 yes, offset, end;
  @yes bra REDUCE;
  add.u64 at, address, offset;
  add.u64 word_end, offset, 8;
  setp.le.and.u64 yes, word_end, end, aligned;
  @yes ld.global.u64 word, [at];
  @yes bra MIX;

  // A word that is short or not aligned is read from its last byte to its first.
  min.u64 word_end, word_end, end;
  add.u64 entry, address, word_end;
  mov.u64 word, 0;
BYTE:
  sub.u64 entry, entry, 1;
  ld.global.u8 other, [entry];
  shl.b64 word, word, 8;
  or.b64 word, word, other;
  setp.gt.u64 yes, entry, at;
  @yes bra BYTE;

MIX:
  mad.lo.u64 word, word_end, 0x5851F42D4C957F2D, word;
  shr.u64 other, word, 32;
  xor.b64 word, word, other;
  mul.lo.u64 word, word, 0x5851F42D4C957F2D;
  shr.u64 other, word, 32;
  xor.b64 word, word, other;
  mul.lo.u64 word, word, 0x2545F4914F6CDD1D;
  shr.u64 other, word, 32;
  xor.b64 word, word, other;
  add.u64 sum, sum, word;
  add.u64 offset, offset, 2048;
  bra WORD;

  // The first thread of each warp adds the warp's sum to the result.
REDUCE:
  mov.u32 step, 16;
HALVE:
  mov.b64 {low, high}, sum;
  shfl.sync.bfly.b32 low, low, step, 31, 0xFFFFFFFF;
  shfl.sync.bfly.b32 high, high, step, 31, 0xFFFFFFFF;
  mov.b64 other, {low, high};
  add.u64 sum, sum, other;
  shr.u32 step, step, 1;
  setp.ne.u32 yes, step, 0;
  @yes bra HALVE;
  ld.param.u64 at, [sums];
  mad.wide.u32 at, index, 8, at;
  and.b32 thread, thread, 31;
  setp.eq.u32 yes, thread, 0;
  @yes red.global.add.u64 [at], sum;
  ret;
}
)";

/// A function of CUDA's driver, which a process that has memory on a GPU has loaded already.
template <typename... Args>
class DriverCall {
 public:
  explicit DriverCall(const char* name) : name_(name) {
    void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (driver != nullptr) function_ = reinterpret_cast<int (*)(Args...)>(dlsym(driver, name));
    if (function_ == nullptr) fail<StateError>("libcuda.so.1 is missing, or lacks {}", name);
  }

  /// The exception is no `Error`, since a worker that has lost its GPU can be replaced.
  void operator()(Args... args) const {
    if (const int status = function_(args...); status != 0) {
      fail<std::runtime_error>("{} has failed with CUDA error {}", name_, status);
    }
  }

 private:
  const char* name_;
  int (*function_)(Args...) = nullptr;
};

/// Each context has its own, which is never unloaded.
void* digest_kernel() {
  static const DriverCall<void**> current_context("cuCtxGetCurrent");
  static const DriverCall<void**, const void*> load_module("cuModuleLoadData");
  static const DriverCall<void**, void*, const char*> find_function("cuModuleGetFunction");
  static std::mutex mutex;
  static std::map<void*, void*> kernels;

  void* context = nullptr;
  current_context(&context);
  const std::scoped_lock lock(mutex);
  void*& kernel = kernels[context];
  if (kernel == nullptr) {
    void* module = nullptr;
    load_module(&module, kDigestKernel);
    find_function(&kernel, module, "add_digests");
  }
  return kernel;
}

void launch_digests(std::span<const DeviceBytes> pieces, uint64_t sums, void* stream) {
  static const DriverCall<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                          unsigned, void*, void**, void**>
      launch("cuLaunchKernel");
  std::array<LaunchPiece, kPiecesInLaunch> table{};
  uint64_t blocks = 0;
  for (size_t index = 0; index < pieces.size(); ++index) {
    table.at(index) = {pieces[index], blocks};
    blocks += (pieces[index].size + kBlockBytes - 1) / kBlockBytes;
  }
  if (blocks == 0) return;
  std::array<void*, 2> arguments{&sums, table.data()};
  launch(digest_kernel(), static_cast<unsigned>(blocks), 1, 1, kBlockThreads, 1, 1, 0, stream,
         arguments.data(), nullptr);
}

}  // namespace

void add_cuda_digests(std::span<const DeviceBytes> pieces, uint64_t sums, void* stream) {
  for (size_t first = 0; first < pieces.size(); first += kPiecesInLaunch) {
    const size_t count = std::min(kPiecesInLaunch, pieces.size() - first);
    launch_digests(pieces.subspan(first, count), sums + (first * sizeof(uint64_t)), stream);
  }
}

}  // namespace headrace
