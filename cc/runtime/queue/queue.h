#ifndef TXO_RUNTIME_QUEUE_QUEUE_H_
#define TXO_RUNTIME_QUEUE_QUEUE_H_

#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>

#include "cc/runtime/caller.h"
#include "cc/runtime/values.h"

namespace txo {

struct QueueOptions {
  std::string label;                       // Names the queue in errors: "channel 'loss'".
  std::optional<std::vector<Spec>> specs;  // What may be pushed; anything if absent.
  int64_t capacity = 0;                    // 0 is unbounded.
  bool drop_oldest = false;                // When full, instead of waiting.
  double timeout_seconds = -1;             // Negative is none.
};

// When a pop may come back with nothing, instead of throwing.
enum class Need {
  kValue,       // Never.
  kValueOrEnd,  // When the queue is closed and empty.
  kSameShape,   // Also when the next message has other shapes than those asked for.
};

enum class Outcome {
  kDone,
  kWouldBlock,  // Nothing happened. Try again where ThreadMayBlock().
  kNothing,     // See Need.
};

// The one queue behind channels, feeds and the TPU transfer ops, for any number of threads.
class Queue {
 public:
  explicit Queue(QueueOptions options) : options_(std::move(options)) {}

  const QueueOptions& options() const { return options_; }
  int64_t size() const { return size_; }
  bool closed() const { return closed_; }

  // An accelerator copies straight from and to its staging memory, so large messages are best kept
  // there. It is scarce, so an unbounded queue declines.
  void PreferMemory(Memory& staging);
  Memory& MemoryFor(const std::vector<Array>& values) const;
  Message CopyOf(std::vector<Array> values) const;

  // Moves from `message` only if it returns kDone. Throws if the queue is closed.
  Outcome Push(Message& message, const Caller& caller);

  // For a lone producer that reads ahead: waits, with no timeout, until there is room. A full queue
  // is left to run half empty, so that it is not woken for each message. False once closed.
  bool AwaitRoom();

  // Takes the next message if it fits `specs`. One that does not stays in the queue. With any need
  // but kValue the caller is a loop, and the message begins its next turn.
  Outcome Pop(const std::vector<Spec>& specs, Need need, const Caller& caller, Message& message);

  // Takes every message, without waiting. Throws and takes none unless the values that have a spec
  // fit it, and have the same shape in all messages.
  std::deque<Message> Drain(const std::vector<std::optional<Spec>>& specs);

  // Ends all waits. Receivers get what is left, and then `error` if there is one.
  void Close(std::optional<Error> error = std::nullopt);

 private:
  // The threads that wait for one thing.
  struct Waiters {
    const char* waits_for;
    std::condition_variable wake = {};
    int sleeping = 0;
  };

  template <typename Predicate>
  bool Await(std::unique_lock<std::mutex>& lock, Waiters& waiters, const Caller& caller,
             bool between_turns, const Predicate& ready);

  const QueueOptions options_;
  std::mutex mutex_;
  std::deque<Message> messages_;
  std::optional<Error> error_;
  Waiters senders_{"room in "}, receivers_{"a value from "};
  std::condition_variable half_empty_;
  // Written under the mutex, and atomic so that a waiter can poll without it.
  std::atomic<int64_t> size_ = 0;
  std::atomic<bool> closed_ = false;
  std::atomic<Memory*> staging_ = nullptr;
};

}  // namespace txo

#endif  // TXO_RUNTIME_QUEUE_QUEUE_H_
