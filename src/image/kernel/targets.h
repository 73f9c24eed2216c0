#pragma once

// Vectors of unknown size cannot be kept in arrays. Arm machines use NEON instead. A file that
// Highway compiles for several instruction sets includes this first.
#define HWY_DISABLED_TARGETS (HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
