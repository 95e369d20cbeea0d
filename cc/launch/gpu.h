// What a launch must know of TensorFlow's GPUs.
#ifndef TXO_LAUNCH_GPU_H_
#define TXO_LAUNCH_GPU_H_

#include "cc/ops/tensors.h"

namespace txo {

// Whether the plugin has handlers for the device. ROCm's and Metal's devices are named GPU too.
bool HasHandlers(const tf::DeviceBase& device);

// Serves Run::WithDeviceUnlocked. While a program runs on a GPU, XLA holds a lock in shared mode
// that the autotuner of any compilation needs for itself.
void WithGpuUnlocked(const tf::DeviceBase& device, const std::function<void()>& wait);

}  // namespace txo

#endif  // TXO_LAUNCH_GPU_H_
