#include "cc/runtime/pages.h"

#include <dlfcn.h>
#include <linux/mman.h>
#include <sys/mman.h>
#include <unistd.h>

namespace txo {
namespace {

// With a GPU, TensorFlow pins some of its buffers, and the GPU would go on using their old pages.
bool MayBePinned() {
  static const bool has_driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) ||
                                 dlopen("libhsa-runtime64.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return has_driver;
}

// `from` stays mapped, but empty, so that no other thread's mmap can land there.
bool MovePages(void* to, void* from, size_t bytes) {
  return mremap(from, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, to) == to;
}

// Returns whether `to` has the pages of `from`. Otherwise `from` still has them.
bool SwapPages(void* to, void* from, size_t bytes) {
  // `from` gets the pages of `to`, as each fresh one would cost a fault when it is next written.
  void* aside = mremap(to, bytes, bytes, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, nullptr);
  if (aside == MAP_FAILED) return false;
  const bool moved = MovePages(to, from, bytes);
  if (mremap(aside, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, moved ? from : to) == MAP_FAILED)
    munmap(aside, bytes);
  return moved;
}

}  // namespace

int64_t PageBytes() {
  static const int64_t bytes = sysconf(_SC_PAGESIZE);
  return bytes;
}

void MoveBytes(void* to, void* from, int64_t bytes) {
  char *const target = static_cast<char*>(to), *const source = static_cast<char*>(from);
  const int64_t page = PageBytes(), head = -reinterpret_cast<uintptr_t>(to) % page;
  const int64_t whole = (bytes - head) / page * page;
  if (bytes < kLeastBytesToSwap || (target - source) % page != 0 || MayBePinned() ||
      !SwapPages(target + head, source + head, whole)) {
    return CopyBytes(to, from, bytes);
  }
  CopyBytes(target, source, head);
  CopyBytes(target + head + whole, source + head + whole, bytes - head - whole);
}

}  // namespace txo
