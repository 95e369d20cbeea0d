#include "cc/runtime/workspace.h"

#include <sys/mman.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <new>

namespace txo {
namespace {

struct WaitingBlocks {
  static WaitingBlocks& All() {
    static auto* blocks = new WaitingBlocks;
    return *blocks;
  }

  using BySize = std::multimap<size_t, char*>;

  BySize::node_type Take(BySize::iterator block) {
    bytes -= block->first;
    return by_size.extract(block);
  }

  void Free(BySize::iterator block) {
    const auto taken = Take(block);
    munmap(taken.mapped(), taken.key());
  }

  const size_t limit = sysconf(_SC_PHYS_PAGES) / 16 * sysconf(_SC_PAGESIZE);
  std::mutex mutex;
  BySize by_size;
  size_t bytes = 0;
};

}  // namespace

Workspace::Workspace(size_t bytes, size_t most_bytes) : bytes_(bytes) {
  if (bytes < kLargeBlock) {
    data_ = static_cast<char*>(operator new(bytes, std::align_val_t(kAlignment)));
    return;
  }
  WaitingBlocks& waiting = WaitingBlocks::All();
  std::lock_guard lock(waiting.mutex);
  const auto fit = waiting.by_size.lower_bound(bytes);
  if (fit != waiting.by_size.end() && fit->first <= most_bytes) {
    const auto block = waiting.Take(fit);
    bytes_ = block.key();
    data_ = block.mapped();
    return;
  }
  if (fit != waiting.by_size.begin()) waiting.Free(std::prev(fit));
  void* block = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) throw std::bad_alloc();
  madvise(block, bytes, MADV_HUGEPAGE);
  data_ = static_cast<char*>(block);
}

Workspace::~Workspace() {
  if (bytes_ < kLargeBlock) {
    operator delete(data_, std::align_val_t(kAlignment));
    return;
  }
  WaitingBlocks& waiting = WaitingBlocks::All();
  std::lock_guard lock(waiting.mutex);
  const auto block = waiting.by_size.emplace(bytes_, data_);
  waiting.bytes += bytes_;
  if (waiting.bytes > waiting.limit) waiting.Free(block);
}

void Workspace::Forget(size_t least_bytes, size_t most_bytes) {
  WaitingBlocks& waiting = WaitingBlocks::All();
  std::lock_guard lock(waiting.mutex);
  auto block = waiting.by_size.lower_bound(least_bytes);
  while (block != waiting.by_size.end() && block->first <= most_bytes) waiting.Free(block++);
}

}  // namespace txo
