// The staged effects over the CUDA stream, against late_driver.h.
#include <algorithm>
#include <shared_mutex>
#include <thread>

#include "cc/runtime/cuda/cuda_driver.h"
#include "cc/runtime/ffi/staged_call.h"
#include "cc/runtime/queue/channel.h"
#include "tests/cc/check.h"
#include "tests/cc/cuda/late_driver.h"

namespace txo {

#define TXO_MATCHES_CUDA(symbol, ...) \
  static_assert(std::is_same_v<decltype(::symbol), CUresult(__VA_ARGS__)>);
namespace cuda {
TXO_CUDA_FUNCTIONS(TXO_MATCHES_CUDA)
static_assert(kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY && kNotReady == CUDA_ERROR_NOT_READY);
}  // namespace cuda

using Vector = std::vector<int32_t>;
constexpr int kLarge = 1 << 15;

Array ArrayOf(Vector& vector) { return {DType::kInt32, {int64_t(vector.size())}, vector.data()}; }

// Plays XLA and the launch. Its host call doubles its argument, and throws for a negative one.
class Program : public Run {
 public:
  explicit Program(CUstream stream = late::NewStream())
      : Run(Caller(), 0), stream(stream), on_thread(*this) {
    QueueOptions options;
    options.capacity = 100;
    queue = std::make_shared<Queue>(options);
  }
  ~Program() { Finish(); }

  std::shared_ptr<Queue> QueueOfInput(int64_t) override { return queue; }

  void CallHost(int64_t, const int64_t*, const std::vector<Array>& values, Sink& results) override {
    ++host_calls;
    Vector doubled(values[0].as<int32_t>(), values[0].as<int32_t>() + values[0].size());
    if (doubled[0] < 0) throw InvalidArgument("negative");
    for (int32_t& value : doubled) value *= 2;
    results.Write({ArrayOf(doubled)});
  }

  void Double(Vector& from, Vector& to) {
    Emit(target::HostCall{}, {ArrayOf(from), Flag(no_)}, {ArrayOf(to)}, true);
  }
  void Send(Vector& from) { Emit(target::Send{}, {ArrayOf(from)}, {}, true); }
  void Receive(Vector& to) {
    Emit(target::Receive{}, {Flag(yes_)}, {Flag(received), ArrayOf(to)}, false);
  }
  void FillLater(Vector& to, int32_t value) {
    late::Launch(stream, [&to, value] { std::fill(to.begin(), to.end(), value); });
  }
  void Finish() { cuStreamSynchronize(stream); }

  void Push(Vector value) {
    Message message = queue->CopyOf({ArrayOf(value)});
    CHECK(queue->Push(message, caller) == Outcome::kDone);
  }
  int32_t Pop(int64_t size) {
    Message message;
    CHECK(queue->Pop({{DType::kInt32, {size}}}, Need::kValue, caller, message) == Outcome::kDone);
    return message.values[0].as<int32_t>()[size - 1];
  }

  bool FailedWith(Code code, std::string_view text) const {
    return error && error->code() == code &&
           std::string_view(error->what()).find(text) != text.npos;
  }

  const CUstream stream;
  std::optional<OnThread> on_thread;
  std::shared_ptr<Queue> queue;
  DeviceToken device_token{token(), 0, {}};
  int host_calls = 0;
  bool received = false;

 private:
  static Array Flag(bool& value) { return {DType::kBool, {}, &value}; }

  template <typename Effect>
  void Emit(Effect effect, std::vector<Array> args, std::vector<Array> results, bool synchronize) {
    args.insert(args.begin(), {DType::kInt64, {0}, nullptr});
    ServeStaged([&](Call& call) { Serve(effect, call); }, {args, results}, &device_token,
                synchronize, CudaStream(stream));
  }

  bool yes_ = true, no_ = false;
};

void TestOrderWithOneSynchronisationPerCall() {
  Vector x(5), y(5);
  Program program;
  int pinned_after_warm_up = 0;
  const int before = late::Calls("cuStreamSynchronize");
  for (int i = 0; i < 50; ++i) {
    program.FillLater(x, i);
    program.Double(x, y);
    program.Double(y, x);
    program.Send(x);
    if (i == 2) pinned_after_warm_up = late::Calls("cuMemHostAlloc");
  }
  CHECK(late::Calls("cuStreamSynchronize") - before == 150);
  CHECK(late::Calls("cuMemHostAlloc") == pinned_after_warm_up);
  for (int i = 0; i < 50; ++i) CHECK(program.Pop(5) == 4 * i);
}

// A buffer that is reused before its copy has happened shows as a wrong value.
void TestReceivesKeepTheirBuffersAndDoNotSynchronise(int size) {
  std::vector<Vector> targets(60, Vector(size));
  Program program;
  const int synchronised = late::Calls("cuStreamSynchronize"),
            pinned = late::Calls("cuMemHostAlloc");
  for (size_t i = 0; i < targets.size(); ++i) {
    program.Push(Vector(size, i));
    program.Receive(targets[i]);
  }
  CHECK(late::Calls("cuStreamSynchronize") == synchronised);
  CHECK(late::Calls("cuMemHostAlloc") - pinned <= 40);
  CHECK(targets.back().back() == 0);
  program.Finish();
  for (size_t i = 0; i < targets.size(); ++i) CHECK(targets[i] == Vector(size, i));
}

void TestQueuedSendsKeepTheirBuffers() {
  Vector x(kLarge);
  Program program;
  for (int i = 0; i < 20; ++i) {
    program.FillLater(x, i);
    program.Send(x);
  }
  for (int i = 0; i < 20; ++i) CHECK(program.Pop(kLarge) == i);
}

void TestFailedHostCall() {
  Vector bad{-1}, good{1}, out{7};
  Program program;
  program.Double(bad, out);
  program.Double(good, out);
  program.Send(good);
  program.Finish();
  CHECK(program.FailedWith(Code::kInvalidArgument, "negative") &&
        program.device_token.failure == -1);
  CHECK(program.host_calls == 1 && program.queue->size() == 0 && out[0] == 0);
}

void TestFailedCheckStopsTheNextEffect() {
  Vector x{1};
  Program program;
  const int64_t check = NumberCheck(
      "test", [](Run&, const int64_t* evidence) { throw InvalidArgument("saw ", *evidence); });
  late::Launch(program.stream, [&] { program.device_token = {program.token(), check, {42}}; });
  program.Send(x);
  CHECK(program.FailedWith(Code::kInvalidArgument, "saw 42") && program.queue->size() == 0);
}

void TestRunIsFoundThroughTheToken() {
  Vector x{0};
  Program program;
  program.on_thread.reset();
  program.Push({9});
  program.Receive(x);
  program.Finish();
  CHECK(x[0] == 9 && program.received);
}

void TestDriverErrors() {
  const CUstream stream = late::NewStream();
  for (const char* function :
       {"cuEventCreate", "cuEventRecord", "cuEventQuery", "cuMemcpyDtoHAsync_v2",
        "cuMemcpyHtoDAsync_v2", "cuStreamSynchronize"}) {
    Vector x{3}, y{7}, z{0};
    Program failing(stream);
    late::Fail(function, CUDA_ERROR_LAUNCH_FAILED);
    failing.Double(x, y);
    failing.Double(x, y);
    CHECK(failing.FailedWith(Code::kInternal,
                             Concat(function, " failed with CUDA error 719: as the test")));

    // The failed call's copies are still to come.
    Program next(stream);
    next.Push({11});
    next.Receive(z);
    next.Finish();
    CHECK(y[0] == 0 && failing.device_token.failure == -1 && z[0] == 11 && !next.error);
  }
}

void TestShortPinnedMemory() {
  Vector x(16 * kLarge, 1), y(x.size());
  Program program;
  late::Fail("cuMemHostAlloc", CUDA_ERROR_OUT_OF_MEMORY);
  program.Double(x, y);
  program.Finish();
  CHECK(y.back() == 2 && late::Calls("cuMemFreeHost") > 0);

  Vector larger(4 * x.size());
  late::Fail("cuMemHostAlloc", CUDA_ERROR_OUT_OF_MEMORY, 2);
  program.Send(larger);
  CHECK(program.FailedWith(Code::kResourceExhausted, "cuMemHostAlloc"));
}

// XLA runs a program under a shared lock, which the producer's compilation needs for itself.
void TestWaitLetsAnotherThreadCompile() {
  struct LockingProgram : Program {
    void WithDeviceUnlocked(const std::function<void()>& wait) override {
      gpu.unlock_shared();
      wait();
      gpu.lock_shared();
    }
    std::shared_mutex gpu;
  } program;
  Vector x(3);
  const std::shared_lock running(program.gpu);
  std::thread producer([&] {
    const std::lock_guard autotuning(program.gpu);
    program.Push(Vector(3, 7));
  });
  program.Receive(x);
  program.Finish();
  producer.join();
  CHECK(x.back() == 7);
}

void TestThreadsOnOneStream() {
  const CUstream stream = late::NewStream();
  std::vector<std::thread> threads;
  for (int t = 0; t < 4; ++t) {
    threads.emplace_back([=] {
      Vector x(3), y(3);
      Program program(stream);
      for (int i = 0; i < 500; ++i) {
        program.Push(Vector(3, t + i));
        program.Receive(x);
        program.Double(x, y);
        program.Send(y);
        CHECK(program.Pop(3) == 2 * (t + i));
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace txo

int main() {
  txo::TestOrderWithOneSynchronisationPerCall();
  txo::TestReceivesKeepTheirBuffersAndDoNotSynchronise(3);
  txo::TestReceivesKeepTheirBuffersAndDoNotSynchronise(txo::kLarge);
  txo::TestQueuedSendsKeepTheirBuffers();
  txo::TestFailedHostCall();
  txo::TestFailedCheckStopsTheNextEffect();
  txo::TestRunIsFoundThroughTheToken();
  txo::TestDriverErrors();
  txo::TestShortPinnedMemory();
  txo::TestWaitLetsAnotherThreadCompile();
  txo::TestThreadsOnOneStream();
}
