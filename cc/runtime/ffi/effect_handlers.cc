#include <algorithm>

#include "cc/runtime/ffi/handler.h"
#include "cc/runtime/pages.h"
#include "cc/runtime/queue/channel.h"
#include "cc/runtime/threads.h"

namespace txo {
namespace {

// Gives arrays or specs the shapes that `sizes` lists, one after another.
template <typename Shaped>
void SetLiveShapes(std::vector<Shaped>& buffers, const Array& sizes) {
  const int64_t* next = sizes.as<int64_t>();
  for (Shaped& buffer : buffers) {
    if (sizes.size() == 0) break;
    std::copy_n(next, buffer.shape.size(), buffer.shape.begin());
    next += buffer.shape.size();
  }
}

// The values among a call's operands, without padding. Copies only those with padding inside.
class LiveValues {
 public:
  LiveValues(const Call& call, size_t count)
      : values(call.args.begin() + 1, call.args.begin() + 1 + count) {
    if (call.args[0].size() == 0) return;
    SetLiveShapes(values, call.args[0]);
    for (size_t i = 0; i < values.size(); ++i) {
      const Array& padded = call.args[i + 1];
      if (values[i].row_bytes() == padded.row_bytes()) continue;
      values[i].data = copies_.emplace_back(values[i].bytes()).as();
      CopyCorner(padded, values[i], values[i].shape);
    }
  }

  bool are_copies() const { return !copies_.empty(); }

  std::vector<Array> values;

 private:
  std::vector<Scratch> copies_;
};

void CheckResults(const std::vector<Array>& buffers, const std::vector<Array>& values) {
  const auto same = [](const Array& a, const Array& b) {
    return a.dtype == b.dtype && a.shape == b.shape;
  };
  if (!std::equal(values.begin(), values.end(), buffers.begin(), buffers.end(), same))
    CheckSpecs(SpecsOf(buffers), values, "The host call");
}

class BufferSink : public Sink {
 public:
  explicit BufferSink(const Call& call) : buffers_(call.results) {}

  void Write(const std::vector<Array>& values) override {
    CheckResults(buffers_, values);
    for (size_t i = 0; i < values.size(); ++i)
      CopyBytes(buffers_[i].data, values[i].data, values[i].bytes());
  }

 private:
  const std::vector<Array>& buffers_;
};

class LargeBufferSink : public SwappingSink {
 public:
  LargeBufferSink(const Call& call, const std::vector<Array>& values, size_t spares) {
    targets.assign(call.results.begin(), call.results.end() - spares);
    for (const Array& value : values) {
      const auto is_it = [&](const Array& other) { return other.data == value.data; };
      // XLA may pass one buffer as several operands.
      spent_arguments.push_back(
          std::any_of(call.results.begin(), call.results.end(), is_it) &&
          std::count_if(values.begin(), values.end(), is_it) == 1 &&
          std::count(call.variables.begin(), call.variables.end(), value.data) == 0);
    }
  }

  void Write(const std::vector<Array>& values) override {
    Take(values, std::vector<bool>(values.size()));
  }

  void Take(const std::vector<Array>& values, const std::vector<bool>& spent) override {
    CheckResults(targets, values);
    for (size_t i = 0; i < values.size(); ++i) {
      if (spent[i]) {
        MoveBytes(targets[i].data, values[i].data, values[i].bytes());
      } else {
        CopyBytes(targets[i].data, values[i].data, values[i].bytes());
      }
    }
  }
};

std::shared_ptr<Queue> QueueOf(const target::QueueAddress& address, const Call& call) {
  auto queue = address.route == Route::kByHandle
                   ? call.run->QueueOfInput(address.channel_input)
                   : FindQueue(address.route, call.run->device_ordinal, address.key);
  if (queue && call.staging) queue->PreferMemory(call.staging->memory);
  return queue;
}

// Lets an accelerator copy from the message itself, if it can.
bool ReceiveWithoutCopy(Call& call, const Message& message) {
  if (!call.staging || message.memory != &call.staging->memory ||
      !FitsSpecs(SpecsOf(call.results, 1), message.values)) {
    return false;
  }
  std::copy(message.values.begin(), message.values.end(), call.results.begin() + 1);
  call.staging->lent = message.owner;
  return true;
}

}  // namespace

bool Serve(const target::Send& attributes, Call& call) {
  const auto queue = QueueOf(attributes, call);
  if (!queue) return true;
  LiveValues live(call, call.args.size() - 1);
  Memory& memory = queue->MemoryFor(live.values);
  const bool in_place = call.staging && &memory == &call.staging->memory && !live.are_copies();
  Message message = in_place ? Message{std::move(live.values), call.staging->args_owner, &memory}
                             : Message::CopyOf(std::move(live.values), memory);
  return SendByRoute(attributes.route, *queue, message, call.run->caller);
}

bool Serve(const target::Receive& attributes, Call& call) {
  const Array* buffers = call.results.data() + 1;
  const size_t count = call.results.size() - 1;
  Message message;
  Outcome outcome = Outcome::kNothing;
  if (*call.args[1].as<bool>()) {
    auto specs = SpecsOf(call.results, 1);
    SetLiveShapes(specs, call.args[0]);
    outcome = QueueOf(attributes, call)->Pop(specs, attributes.need, call.run->caller, message);
  } else {
    call.run->caller.EndTurn();
  }
  if (outcome == Outcome::kWouldBlock) return false;
  *call.results[0].as<bool>() = outcome == Outcome::kDone;
  if (ReceiveWithoutCopy(call, message)) return true;
  for (size_t i = 0; i < count; ++i) {
    if (outcome == Outcome::kDone) {
      CopyCorner(message.values[i], buffers[i], message.values[i].shape);
    } else {
      ZeroBytes(buffers[i].data, buffers[i].bytes());
    }
  }
  return true;
}

bool Serve(const target::Close& attributes, Call& call) {
  QueueOf(attributes, call)->Close();
  return true;
}

bool Serve(const target::HostCall& attributes, Call& call) {
  if (*call.args.back().as<bool>()) return true;
  if (!ThreadMayBlock()) return false;
  const LiveValues live(call, call.args.size() - 2);
  const auto call_host = [&](Sink&& results) {
    call.run->CallHost(attributes.site, attributes.inputs.data, live.values, results);
  };
  const auto is_large = [](const Array& result) { return result.bytes() >= kLeastBytesToSwap; };
  if (!call.staging && std::any_of(call.results.begin(), call.results.end(), is_large)) {
    call_host(LargeBufferSink(call, live.values, attributes.spares.size));
  } else {
    call_host(BufferSink(call));
  }
  return true;
}

bool Serve(const target::KernelCall& attributes, Call& call) {
  return call.run->CallKernel(attributes.key, attributes.node, call.args, call.results,
                              attributes.threads);
}

bool Serve(const target::Poll&, Call&) { return true; }

}  // namespace txo
