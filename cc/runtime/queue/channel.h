// How ops find their queue.
#ifndef TXO_RUNTIME_QUEUE_CHANNEL_H_
#define TXO_RUNTIME_QUEUE_CHANNEL_H_

#include <functional>
#include <memory>
#include <string_view>

#include "cc/runtime/queue/queue.h"

namespace txo {

// Owns a queue on behalf of users, and closes it when the last of them lets go.
class Channel {
 public:
  // An open channel of the same name and options is shared; any other loses the name.
  static std::shared_ptr<Channel> Open(const std::string& name, QueueOptions options);
  ~Channel();

  const std::shared_ptr<Queue>& queue() const { return queue_; }

 private:
  Channel(std::string name, QueueOptions options);

  const std::string name_;
  const std::shared_ptr<Queue> queue_;
};

enum class Route {
  kByHandle,
  kByName,
  kByNameIfOpen,
  // The queues of TensorFlow's TPU ops, which exist per device from their first use.
  kInfeed,
  kOutfeed,
  kToHostCompute,
  kFromHostCompute,
};

// For every route but kByHandle. Null only for kByNameIfOpen.
std::shared_ptr<Queue> FindQueue(Route route, int64_t device_ordinal, std::string_view key);

// Pushes to a queue that `route` led to; false if that would block. For kByNameIfOpen, a queue that
// has closed meanwhile is no error, and the message is dropped.
bool SendByRoute(Route route, Queue& queue, Message& message, const Caller& caller);

// Gives the next message, or nothing at the end.
using Source = std::function<std::optional<Message>()>;

// Fills `queue` from `next` on a thread of its own until that ends or throws, or the queue is
// closed.
void Pump(std::shared_ptr<Queue> queue, Source next);

// Closes the queues that are being pumped and gives their threads a moment to stop, so that none
// runs TensorFlow while the process exits.
TXO_EXPORT void StopPumps();

}  // namespace txo

#endif  // TXO_RUNTIME_QUEUE_CHANNEL_H_
