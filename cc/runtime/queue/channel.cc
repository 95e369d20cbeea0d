#include "cc/runtime/queue/channel.h"

#include <map>
#include <set>
#include <tuple>

#include "cc/runtime/threads.h"

namespace txo {
namespace {

struct Registry {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Channel>, std::less<>> by_name;
  std::map<std::tuple<Route, int64_t, std::string>, std::shared_ptr<Queue>> of_devices;
  std::multiset<std::shared_ptr<Queue>> pumped;
  std::condition_variable pump_stopped;
};

Registry& registry() {
  static auto* registry = new Registry;
  return *registry;
}

std::shared_ptr<Channel> HolderOf(std::string_view name) {
  const auto named = registry().by_name.find(name);
  return named == registry().by_name.end() ? nullptr : named->second.lock();
}

auto Signature(const QueueOptions& options) {
  return std::tuple(options.specs ? SpecsText(*options.specs) : "", options.capacity,
                    options.drop_oldest, options.timeout_seconds);
}

std::string DeviceQueueLabel(Route route, int64_t ordinal, std::string_view key) {
  const std::string queue = route == Route::kInfeed    ? "the infeed"
                            : route == Route::kOutfeed ? "the outfeed"
                                                       : Concat("host compute '", key, "'");
  return Concat(queue, " of device ", ordinal);
}

}  // namespace

Channel::Channel(std::string name, QueueOptions options)
    : name_(std::move(name)), queue_(std::make_shared<Queue>(std::move(options))) {}

std::shared_ptr<Channel> Channel::Open(const std::string& name, QueueOptions options) {
  std::shared_ptr<Channel> holder;  // Outlives the lock, which its destructor takes.
  std::lock_guard lock(registry().mutex);
  holder = HolderOf(name);
  if (holder && !holder->queue_->closed() &&
      Signature(holder->queue_->options()) == Signature(options)) {
    return holder;
  }
  std::shared_ptr<Channel> channel(new Channel(name, std::move(options)));
  if (!name.empty()) registry().by_name[name] = channel;
  return channel;
}

Channel::~Channel() {
  queue_->Close();
  std::lock_guard lock(registry().mutex);
  const auto named = registry().by_name.find(name_);
  if (named != registry().by_name.end() && named->second.expired()) registry().by_name.erase(named);
}

std::shared_ptr<Queue> FindQueue(Route route, int64_t device_ordinal, std::string_view key) {
  std::shared_ptr<Channel> holder;
  std::lock_guard lock(registry().mutex);
  if (route == Route::kByName || route == Route::kByNameIfOpen) {
    holder = HolderOf(key);
    if (holder && (route == Route::kByName || !holder->queue()->closed())) return holder->queue();
    if (route == Route::kByNameIfOpen) return nullptr;
    throw Error(Code::kFailedPrecondition, "The key '", key,
                "' has no host end: keep a txo.Channel(spec, name='", key, "') alive");
  }
  auto& queue = registry().of_devices[{route, device_ordinal, std::string(key)}];
  if (!queue) {
    QueueOptions options;
    options.label = DeviceQueueLabel(route, device_ordinal, key);
    queue = std::make_shared<Queue>(std::move(options));
  }
  return queue;
}

bool SendByRoute(Route route, Queue& queue, Message& message, const Caller& caller) {
  try {
    return queue.Push(message, caller) == Outcome::kDone;
  } catch (const Error& error) {
    if (route != Route::kByNameIfOpen || error.code() != Code::kCancelled || !queue.closed()) throw;
    return true;
  }
}

void Pump(std::shared_ptr<Queue> queue, Source next) {
  std::lock_guard lock(registry().mutex);
  const auto entry = registry().pumped.insert(queue);
  RunOnOwnThread([queue, entry, next = std::move(next)]() mutable {
    queue->Close(Attempt([&] {
      for (std::optional<Message> message; queue->AwaitRoom() && (message = next());) {
        Memory& memory = queue->MemoryFor(message->values);
        if (&memory != &Memory::Heap()) message = Message::CopyOf(message->values, memory);
        queue->Push(*message, Caller());
      }
    }));
    next = nullptr;
    std::lock_guard lock(registry().mutex);
    registry().pumped.erase(entry);
    registry().pump_stopped.notify_all();
  });
}

void StopPumps() {
  std::unique_lock lock(registry().mutex);
  for (const auto& queue : registry().pumped) queue->Close();
  registry().pump_stopped.wait_for(lock, std::chrono::seconds(2),
                                   [] { return registry().pumped.empty(); });
}

}  // namespace txo
