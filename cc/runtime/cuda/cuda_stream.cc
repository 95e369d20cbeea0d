#include <deque>
#include <map>
#include <mutex>
#include <utility>

#include "cc/runtime/cuda/cuda_driver.h"
#include "cc/runtime/stream.h"

namespace txo {
namespace {

using cuda::driver;

class CurrentContext {
 public:
  explicit CurrentContext(cuda::Context context) { driver().cuCtxPushCurrent_v2(context); }
  ~CurrentContext() {
    cuda::Context popped;
    driver().cuCtxPopCurrent_v2.unchecked(&popped);
  }
};

// Pinning takes far longer than a copy, so buffers are reused, and given up only when memory is
// short.
class PinnedMemory final : public Memory {
 public:
  explicit PinnedMemory(cuda::Context context) : context_(context) {}

  std::shared_ptr<void> Allocate(int64_t bytes) override {
    int64_t size = 4096;
    while (size < bytes) size *= 2;
    std::unique_lock lock(mutex_);
    const auto idle = idle_.extract(size);
    lock.unlock();
    return {idle ? idle.mapped() : Pin(size), [this, size](void* buffer) {
              std::lock_guard lock(mutex_);
              idle_.emplace(size, buffer);
            }};
  }

 private:
  void* Pin(int64_t size) {
    const CurrentContext current(context_);
    void* buffer;
    if (driver().cuMemHostAlloc.unchecked(&buffer, size, cuda::kPinnedForAllContexts) == 0)
      return buffer;
    std::lock_guard lock(mutex_);
    while (!idle_.empty()) driver().cuMemFreeHost(idle_.extract(idle_.begin()).mapped());
    driver().cuMemHostAlloc(&buffer, size, cuda::kPinnedForAllContexts);
    return buffer;
  }

  const cuda::Context context_;
  std::mutex mutex_;
  std::multimap<int64_t, void*> idle_;
};

class DriverStream : public Stream {
 public:
  DriverStream(cuda::Context context, cuda::StreamHandle stream, Memory& memory)
      : context_(context), stream_(stream), memory_(memory) {}

  Memory& memory() override { return memory_; }

  void CopyToHost(void* host, const void* device, int64_t bytes) override {
    const CurrentContext current(context_);
    driver().cuMemcpyDtoHAsync_v2(host, cuda::DevicePointer(device), bytes, stream_);
  }
  void CopyToDevice(void* device, const void* host, int64_t bytes) override {
    driver().cuMemcpyHtoDAsync_v2(cuda::DevicePointer(device), host, bytes, stream_);
  }
  void Fill(void* device, uint8_t byte, int64_t bytes) override {
    driver().cuMemsetD8Async(cuda::DevicePointer(device), byte, bytes, stream_);
  }
  void Synchronize() override {
    const CurrentContext current(context_);
    driver().cuStreamSynchronize(stream_);
  }

  void KeepUntilDone(std::vector<std::shared_ptr<void>> buffers) override {
    std::lock_guard lock(mutex_);
    // If no event can be had, they wait for the next.
    unmarked_.insert(unmarked_.end(), buffers.begin(), buffers.end());
    ReleaseFinished();
    if (idle_events_.empty()) {
      const CurrentContext current(context_);
      cuda::Event event;
      driver().cuEventCreate(&event, cuda::kEventWithoutTiming);
      idle_events_.push_back(event);
    }
    driver().cuEventRecord(idle_events_.back(), stream_);
    in_flight_.push_back({idle_events_.back(), std::exchange(unmarked_, {})});
    idle_events_.pop_back();
  }

 private:
  // A host that only feeds could run ahead of the device without end, and pin all its memory.
  static constexpr size_t kMostInFlight = 16;

  struct InFlight {
    cuda::Event done;
    std::vector<std::shared_ptr<void>> buffers;
  };

  void ReleaseFinished() {
    if (in_flight_.size() >= kMostInFlight) driver().cuEventSynchronize(in_flight_.front().done);
    for (; !in_flight_.empty(); in_flight_.pop_front()) {
      const int state = driver().cuEventQuery.unchecked(in_flight_.front().done);
      if (state == cuda::kNotReady) return;
      cuda::Check("cuEventQuery", state);
      idle_events_.push_back(in_flight_.front().done);
    }
  }

  const cuda::Context context_;
  const cuda::StreamHandle stream_;
  Memory& memory_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> unmarked_;
  std::deque<InFlight> in_flight_;
  std::vector<cuda::Event> idle_events_;
};

}  // namespace

Stream& CudaStream(void* handle) {
  struct Known {
    std::mutex mutex;
    std::map<cuda::Context, PinnedMemory> memories;
    std::map<std::pair<cuda::Context, cuda::StreamHandle>, DriverStream> streams;
  };
  static auto* known = new Known;
  const auto stream = static_cast<cuda::StreamHandle>(handle);
  cuda::Context context;
  driver().cuStreamGetCtx(stream, &context);
  std::lock_guard lock(known->mutex);
  Memory& memory = known->memories.try_emplace(context, context).first->second;
  return known->streams.try_emplace({context, stream}, context, stream, memory).first->second;
}

}  // namespace txo
