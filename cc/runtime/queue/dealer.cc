#include "cc/runtime/queue/dealer.h"

namespace txo {
namespace {

class Dealer {
 public:
  Dealer(Source next, int64_t count, std::vector<Replica> replicas, std::optional<Message> filler)
      : next_(std::move(next)),
        count_(count),
        replicas_(std::move(replicas)),
        filler_(std::move(filler)),
        hands_(replicas_.size()) {}

  ~Dealer() { CloseLeftovers(); }

  std::optional<Message> NextFor(size_t replica) {
    std::lock_guard lock(mutex_);
    std::deque<Message>& hand = hands_[replica];
    if (hand.empty() && !ended_) DealRound();
    if (hand.empty() && error_) throw *error_;
    if (hand.empty()) return std::nullopt;
    Message message = std::move(hand.front());
    hand.pop_front();
    return message;
  }

 private:
  void DealRound() {
    std::vector<Message> round;
    error_ = Attempt([&] {
      for (std::optional<Message> element; int64_t(round.size()) < count_ && (element = next_());)
        round.push_back(std::move(*element));
    });
    ended_ = int64_t(round.size()) < count_;
    if (filler_ && !round.empty()) round.resize(count_, *filler_);
    for (size_t i = 0; i < replicas_.size(); ++i) {
      const Replica& replica = replicas_[i];
      if (replica.number >= int64_t(round.size()) || replica.queue->closed()) continue;
      if (int64_t(round.size()) == count_) {
        hands_[i].push_back(std::move(round[replica.number]));
      } else {
        // Like a named channel, this queue may have been closed meanwhile.
        SendByRoute(Route::kByNameIfOpen, *replica.leftover, round[replica.number], Caller());
      }
    }
    if (ended_) CloseLeftovers();
  }

  void CloseLeftovers() {
    for (const Replica& replica : replicas_) replica.leftover->Close();
  }

  const Source next_;
  const int64_t count_;
  const std::vector<Replica> replicas_;
  const std::optional<Message> filler_;

  std::mutex mutex_;
  std::vector<std::deque<Message>> hands_;  // Dealt, but not yet in a replica's queue.
  bool ended_ = false;
  std::optional<Error> error_;
};

}  // namespace

void Deal(Source next, int64_t count, std::vector<Replica> replicas,
          std::optional<Message> filler) {
  const auto dealer = std::make_shared<Dealer>(std::move(next), count, replicas, std::move(filler));
  for (size_t i = 0; i < replicas.size(); ++i)
    Pump(replicas[i].queue, [dealer, i] { return dealer->NextFor(i); });
}

}  // namespace txo
