#include "cc/runtime/queue/queue.h"

#include <utility>

#include "cc/runtime/slow_wait.h"
#include "cc/runtime/threads.h"

namespace txo {

template <typename Predicate>
bool Queue::Await(std::unique_lock<std::mutex>& lock, Waiters& waiters, const Caller& caller,
                  bool between_turns, const Predicate& ready) {
  if (ready()) return true;
  if (!ThreadMayBlock()) return false;
  lock.unlock();
  SpinUntil(ready);
  lock.lock();
  if (ready()) return true;

  using Seconds = std::chrono::duration<double>;
  const auto start = std::chrono::steady_clock::now();
  const SlowWait note(
      [&] { return Concat("a call waits for ", waiters.waits_for, options_.label); });
  const WaitInTurn wait(caller);
  Caller::ListenForInterrupts();
  while (!ready()) {
    // This may run a signal handler, which may use the queue.
    lock.unlock();
    between_turns ? caller.BeginTurn() : caller.CheckStillWanted();
    lock.lock();
    if (ready()) break;
    Seconds slice = Caller::kPollInterval;
    if (options_.timeout_seconds >= 0) {
      const Seconds waited = std::chrono::steady_clock::now() - start;
      slice = std::min(slice, Seconds(options_.timeout_seconds) - waited);
      if (slice.count() <= 0) {
        throw Error(Code::kDeadlineExceeded, "Timed out after ", options_.timeout_seconds,
                    " s waiting for ", waiters.waits_for, options_.label);
      }
    }
    ++waiters.sleeping;
    waiters.wake.wait_for(lock, slice);
    --waiters.sleeping;
  }
  return true;
}

void Queue::PreferMemory(Memory& staging) {
  if (options_.capacity > 0) staging_ = &staging;
}

Memory& Queue::MemoryFor(const std::vector<Array>& values) const {
  constexpr int64_t kLeastBytes = 64 << 10;
  Memory* staging = staging_;
  return staging && AreNumeric(values) && BytesOf(values) >= kLeastBytes ? *staging
                                                                         : Memory::Heap();
}

Message Queue::CopyOf(std::vector<Array> values) const {
  Memory& memory = MemoryFor(values);
  return Message::CopyOf(std::move(values), memory);
}

Outcome Queue::Push(Message& message, const Caller& caller) {
  if (options_.specs) CheckSpecs(*options_.specs, message.values, options_.label);
  const auto has_room = [&] {
    if (options_.capacity == 0 || size_ < options_.capacity || options_.drop_oldest) return true;
    // The turn that Ctrl-C waits for must not wait for a reader in its turn.
    constexpr int64_t kMostOverCapacity = 1024;
    return caller.FinishesTurn() && size_ < options_.capacity + kMostOverCapacity;
  };
  std::unique_lock lock(mutex_);
  if (!Await(lock, senders_, caller, false, [&] { return closed_ || has_room(); }))
    return Outcome::kWouldBlock;
  if (closed_) throw Error(Code::kCancelled, "Cannot send: ", options_.label, " is closed");
  if (options_.drop_oldest && options_.capacity > 0 && size_ >= options_.capacity)
    messages_.pop_front();
  messages_.push_back(std::move(message));
  size_ = messages_.size();
  if (receivers_.sleeping) receivers_.wake.notify_all();
  return Outcome::kDone;
}

bool Queue::AwaitRoom() {
  if (options_.capacity > 0 && size_ >= options_.capacity) {
    std::unique_lock lock(mutex_);
    half_empty_.wait(lock, [&] { return closed_ || size_ <= options_.capacity / 2; });
  }
  return !closed_;
}

Outcome Queue::Pop(const std::vector<Spec>& specs, Need need, const Caller& caller,
                   Message& message) {
  const bool is_loop = need != Need::kValue;
  if (is_loop) caller.BeginTurn();
  std::unique_lock lock(mutex_);
  if (!Await(lock, receivers_, caller, is_loop, [&] { return closed_ || size_ > 0; }))
    return Outcome::kWouldBlock;
  if (messages_.empty()) {
    if (error_) throw *error_;
    if (is_loop) return caller.EndTurn(), Outcome::kNothing;
    throw Error(Code::kOutOfRange, "No value is left in ", options_.label, ", which is closed");
  }
  if (!FitsSpecs(specs, messages_.front().values)) {
    if (need == Need::kSameShape) return caller.EndTurn(), Outcome::kNothing;
    throw InvalidArgument("A receiver expected ", SpecsText(specs), " but the next value in ",
                          options_.label, " is ", SpecsText(SpecsOf(messages_.front().values)));
  }
  message = std::move(messages_.front());
  messages_.pop_front();
  size_ = messages_.size();
  if (senders_.sleeping) senders_.wake.notify_all();
  if (size_ == options_.capacity / 2) half_empty_.notify_all();
  return Outcome::kDone;
}

std::deque<Message> Queue::Drain(const std::vector<std::optional<Spec>>& specs) {
  // A value without a spec gets its own, which it fits.
  const auto filled = [&](const Message& message, const auto& spec_at) {
    std::vector<Spec> all = SpecsOf(message.values);
    all.resize(specs.size());
    for (size_t i = 0; i < specs.size(); ++i) {
      if (specs[i]) all[i] = spec_at(i);
    }
    return all;
  };
  std::lock_guard lock(mutex_);
  if (messages_.empty()) return {};
  CheckSpecs(filled(messages_.front(), [&](size_t i) { return *specs[i]; }),
             messages_.front().values, "Draining " + options_.label);
  const std::vector<Spec> first = SpecsOf(messages_.front().values);
  for (const Message& message : messages_) {
    if (FitsSpecs(first, message.values) ||
        FitsSpecs(filled(message, [&](size_t i) { return first[i]; }), message.values)) {
      continue;
    }
    throw InvalidArgument("Cannot stack ", SpecsText(first), " and ",
                          SpecsText(SpecsOf(message.values)), " from ", options_.label,
                          "; take them one at a time");
  }
  size_ = 0;
  senders_.wake.notify_all();
  half_empty_.notify_all();
  return std::exchange(messages_, {});
}

void Queue::Close(std::optional<Error> error) {
  std::lock_guard lock(mutex_);
  if (!closed_) error_ = std::move(error);
  closed_ = true;
  senders_.wake.notify_all();
  half_empty_.notify_all();
  receivers_.wake.notify_all();
}

}  // namespace txo
