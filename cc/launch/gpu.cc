#include "cc/launch/gpu.h"

#include "absl/cleanup/cleanup.h"
#include "tensorflow/core/framework/device_factory.h"
#include "tensorflow/core/util/port.h"
#include "xla/debug_options_flags.h"
#include "xla/stream_executor/stream.h"

namespace xla::gpu {
// Weak, as tensorflow-cpu need not have it.
[[gnu::weak]] absl::Mutex& GetGpuMutex(const stream_executor::StreamExecutor* executor);
}  // namespace xla::gpu

namespace txo {
namespace {

bool IsGpu(const tf::DeviceBase& device) {
  return device.device_type() == "GPU" || device.device_type() == "XLA_GPU";
}

}  // namespace

bool HasHandlers(const tf::DeviceBase& device) {
  const std::string& type = device.device_type();
  if (!IsGpu(device)) return type == "CPU" || type == "XLA_CPU";
  return tf::IsGoogleCudaEnabled() && !tf::DeviceFactory::IsPluggableDevice(type);
}

void WithGpuUnlocked(const tf::DeviceBase& device, const std::function<void()>& wait) {
  // With this flag the user wants one program at a time, and XLA holds the lock in the other mode.
  static const bool exclusive = xla::GetDebugOptionsFromFlags().xla_gpu_require_exclusive_lock();
  const auto* info = device.tensorflow_accelerator_device_info();
  if (!IsGpu(device) || exclusive || !info || !info->stream) return wait();
  absl::Mutex& mutex = xla::gpu::GetGpuMutex(info->stream->parent());
  mutex.unlock_shared();
  const absl::Cleanup lock_again = [&] { mutex.lock_shared(); };
  wait();
}

}  // namespace txo
