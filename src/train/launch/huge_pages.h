#pragma once

namespace headrace::train {

/// Moves this process's private memory onto huge pages, where the kernel can. A fork then has far
/// fewer page table entries to copy, and an exit to free.
void gather_into_huge_pages();

}  // namespace headrace::train
