// Many senders and receivers on one small queue.
#include "cc/runtime/queue/queue.h"

#include <thread>
#include <utility>

#include "tests/cc/check.h"

namespace txo {

constexpr int kThreads = 4, kEach = 20000;

void Send(Queue& queue, int32_t sender) {
  const Caller caller;
  const CallerScope scope(caller);
  for (int32_t i = 0; i < kEach; ++i) {
    int32_t pair[] = {sender, i};
    Message message = Message::CopyOf({{DType::kInt32, {2}, pair}});
    CHECK(queue.Push(message, caller) == Outcome::kDone);
  }
}

void Receive(Queue& queue, std::vector<std::atomic<int>>& arrivals) {
  const Caller caller;
  const CallerScope scope(caller);
  std::vector<int32_t> last(kThreads, -1);
  for (Message message;
       queue.Pop({{DType::kInt32, {2}}}, Need::kValueOrEnd, caller, message) == Outcome::kDone;) {
    const int32_t* pair = message.values[0].as<int32_t>();
    CHECK(std::exchange(last[pair[0]], pair[1]) < pair[1]);
    ++arrivals[pair[0] * kEach + pair[1]];
  }
}

void TestManyThreads() {
  QueueOptions options;
  options.capacity = 3;
  Queue queue(options);
  std::vector<std::atomic<int>> arrivals(kThreads * kEach);
  std::vector<std::thread> senders, receivers;
  for (int i = 0; i < kThreads; ++i) {
    senders.emplace_back([&, i] { Send(queue, i); });
    receivers.emplace_back([&] { Receive(queue, arrivals); });
  }
  for (std::thread& thread : senders) thread.join();
  queue.Close();
  for (std::thread& thread : receivers) thread.join();
  for (const auto& count : arrivals) CHECK(count == 1);
}

}  // namespace txo

int main() { txo::TestManyThreads(); }
