// Shares the elements of one source among the replicas of a tf.distribute strategy.
#ifndef TXO_RUNTIME_QUEUE_DEALER_H_
#define TXO_RUNTIME_QUEUE_DEALER_H_

#include "cc/runtime/queue/channel.h"

namespace txo {

// A replica of this process.
struct Replica {
  int64_t number;  // Among the replicas of all processes.
  std::shared_ptr<Queue> queue, leftover;
};

// Reads `next` in rounds of `count` elements, and gives each replica's queue the element with its
// number. All queues get equally many: a short last round is filled up with `filler`. Without one,
// its elements go to the queues for leftovers, which are closed before the others.
//
// Replicas may run one after another, so the elements of one that lags are kept, however many.
void Deal(Source next, int64_t count, std::vector<Replica> replicas, std::optional<Message> filler);

}  // namespace txo

#endif  // TXO_RUNTIME_QUEUE_DEALER_H_
