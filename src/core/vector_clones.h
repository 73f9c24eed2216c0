#pragma once

// Compiles a plain loop once per instruction set, and picks one when the library loads. The thread
// sanitizer cannot run the resolver that does the picking.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define HEADRACE_VECTOR_CLONES \
  __attribute__((target_clones("default", "arch=x86-64-v3", "arch=x86-64-v4")))
#else
#define HEADRACE_VECTOR_CLONES
#endif
