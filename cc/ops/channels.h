// What the kernels and the lowerings of transfer ops share.
#ifndef TXO_OPS_CHANNELS_H_
#define TXO_OPS_CHANNELS_H_

#include "cc/ops/tensors.h"
#include "cc/runtime/queue/channel.h"

namespace txo {

class ChannelResource : public tf::ResourceBase {
 public:
  explicit ChannelResource(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}
  std::string DebugString() const override { return channel_->queue()->options().label; }

  static const std::shared_ptr<Queue>& QueueOf(const tf::Tensor& handle);

 private:
  const std::shared_ptr<Channel> channel_;
};

// Which queue a transfer op uses, and what it expects from it.
struct Transfer {
  explicit Transfer(const tf::NodeDef& node);

  Route route;
  std::string key;
  std::vector<Spec> specs;  // Empty for a send.
  Need need = Need::kValue;
};

// The same for XlaHostCompute. Shapes that the node does not give are unknown.
struct HostComputeTransfer {
  explicit HostComputeTransfer(const tf::NodeDef& node);

  std::string send_key, receive_key;
  std::vector<Spec> results;
};

}  // namespace txo

#endif  // TXO_OPS_CHANNELS_H_
