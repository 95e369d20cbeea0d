#ifndef TXO_RUNTIME_STREAM_H_
#define TXO_RUNTIME_STREAM_H_

#include "cc/runtime/values.h"

namespace txo {

// The queue of work on which a device runs a program. Copies and fills return before they happen.
// Their host side is in `memory()`. All of these throw if the device reports an error. Fetch
// works on any thread, and the rest on the one that runs the program.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual Memory& memory() = 0;
  virtual void CopyToHost(void* host, const void* device, int64_t bytes) = 0;
  virtual void CopyToDevice(void* device, const void* host, int64_t bytes) = 0;
  virtual void Fill(void* device, uint8_t byte, int64_t bytes) = 0;
  virtual void Synchronize() = 0;

  // Holds `buffers` until the stream has done all that it has been given so far.
  virtual void KeepUntilDone(std::vector<std::shared_ptr<void>> buffers) = 0;

  // Copies between the device and any host memory, and waits for it.
  void Fetch(void* host, const void* device, int64_t bytes) {
    const auto staged = memory().Allocate(bytes);
    CopyToHost(staged.get(), device, bytes);
    Synchronize();
    CopyBytes(host, staged.get(), bytes);
  }
  void Store(void* device, const void* host, int64_t bytes) {
    const auto staged = memory().Allocate(bytes);
    CopyBytes(staged.get(), host, bytes);
    CopyToDevice(device, staged.get(), bytes);
    Synchronize();
  }
};

// For a device whose memory is the host's, as TensorFlow's XLA_CPU.
class HostStream : public Stream {
 public:
  Memory& memory() override { return Memory::Heap(); }
  void CopyToHost(void* to, const void* from, int64_t bytes) override {
    CopyBytes(to, from, bytes);
  }
  void CopyToDevice(void* to, const void* from, int64_t bytes) override {
    CopyBytes(to, from, bytes);
  }
  void Fill(void* device, uint8_t byte, int64_t bytes) override {
    std::memset(device, byte, bytes);
  }
  void Synchronize() override {}
  void KeepUntilDone(std::vector<std::shared_ptr<void>>) override {}
};

// The Stream for a CUstream. The first use loads the driver.
Stream& CudaStream(void* stream);

}  // namespace txo

#endif  // TXO_RUNTIME_STREAM_H_
