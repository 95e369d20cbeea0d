#include "cc/launch/held_variables.h"

#include "cc/launch/lock_watcher.h"
#include "cc/lowering/resources.h"

namespace txo {

tf::core::RefCountPtr<tf::Var> VariableOf(tf::OpKernelContext* context, const tf::Tensor& tensor) {
  static const uint64_t kVariable = tf::TypeIndex::Make<tf::Var>().hash_code();
  tf::core::RefCountPtr<tf::Var> variable;
  if (tensor.dtype() != tf::DT_RESOURCE || tensor.NumElements() != 1) return variable;
  const tf::ResourceHandle& handle = tensor.flat<tf::ResourceHandle>()(0);
  if (handle.hash_code() != kVariable || handle.device() != context->device()->attributes().name())
    return variable;
  if (handle.IsRefCounting())
    return tsl::core::GetNewRef(ValueOrThrow(handle.GetResource<tf::Var>()));
  ThrowIfError(
      tf::LookupOrCreateResource<tf::Var>(context, handle, &variable, [](tf::Var** created) {
        *created = new tf::Var(tf::DT_INVALID);
        return absl::OkStatus();
      }));
  return variable;
}

HeldVariables::Pool::Hold HeldVariables::Pool::Take(tf::OpKernelContext* context,
                                                    Operands& operands,
                                                    const std::vector<VariableUse>* uses) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<HeldVariables>());
  std::unique_ptr<HeldVariables> held = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  held->Acquire(context, operands, uses);
  return Hold(held.release(), {this});
}

void HeldVariables::Pool::Releaser::operator()(HeldVariables* held) const {
  held->Release();
  std::lock_guard lock(pool->mutex_);
  pool->idle_.emplace_back(held);
}

HeldVariables::Private& HeldVariables::PrivateFor(int input, const tf::ResourceHandle& like) {
  Private& own = privates_[input];
  if (own.variable) return own;
  static std::atomic<int64_t> made = 0;
  const std::string name = Concat(PrivateVariableName(input), "/", ++made);
  own.variable.reset(new tf::Var(tf::DT_INVALID));
  ThrowIfError(context_->resource_manager()->CreateUnowned("txo", name, own.variable.get()));
  own.handle = tf::Tensor(tf::DT_RESOURCE, {});
  own.handle.scalar<tf::ResourceHandle>()() =
      tf::MakeResourceHandle<tf::Var>(context_, "txo", name, like.dtypes_and_shapes());
  return own;
}

void HeldVariables::Acquire(tf::OpKernelContext* context, Operands& operands,
                            const std::vector<VariableUse>* uses) {
  context_ = context;
  lends_ = !uses;
  std::vector<Slot> found;
  for (int i = 0; i < context->num_inputs(); ++i) {
    if (auto variable = VariableOf(context, context->input(i)))
      found.push_back({i, std::move(variable), uses ? (*uses)[i] : VariableUse{true}});
  }
  absl::c_stable_sort(found,
                      [](const Slot& a, const Slot& b) { return a.real->mu() < b.real->mu(); });
  for (Slot& slot : found) {
    const int input = slot.input;
    if (slots_.empty() || slots_.back().real.get() != slot.real.get()) {
      slots_.push_back(std::move(slot));
    } else {
      slots_.back().use.written |= slot.use.written;
    }
    const Private& own =
        PrivateFor(slots_.back().input, context->input(input).flat<tf::ResourceHandle>()(0));
    operands.Set(input, own.handle, operands.memory(input));
  }

  for (Slot& slot : slots_) {
    tf::Var &real = *slot.real, &own = *privates_[slot.input].variable;
    slot.use.written ? real.mu()->lock() : real.mu()->lock_shared();
    *own.tensor() = *real.tensor();
    own.is_initialized = real.is_initialized;
    // Before its first gather, a variable in the other mode would copy a buffer that it shares.
    own.copy_on_read_mode =
        real.copy_on_read_mode || (!slot.use.written && slot.use.gathered_on_host);
    slot.dtype = own.tensor()->dtype();
    slot.shape = own.tensor()->shape();
    // An update happens in place only if nothing else refers to the buffer.
    if (slot.use.written) *real.tensor() = tf::Tensor(slot.dtype);
  }
  has_lent_ = requested_ = false;
  if (lends_) LockWatcher::Add(this);
}

void HeldVariables::Release() {
  if (lends_) LockWatcher::Remove(this);
  for (Slot& slot : slots_) {
    tf::Var &real = *slot.real, &own = *privates_[slot.input].variable;
    if (slot.use.written && !slot.host_is_ahead) {
      *real.tensor() = *own.tensor();
      real.is_initialized = own.is_initialized;
      if (own.copy_on_read_mode) real.copy_on_read_mode = true;
    }
    *own.tensor() = tf::Tensor();
    if (!slot.lent) slot.use.written ? real.mu()->unlock() : real.mu()->unlock_shared();
  }
  slots_.clear();
  lent_count_ = 0;
  error_.reset();
}

void HeldVariables::Open(const Offer& offer) {
  std::lock_guard lock(mutex_);
  offer_ = offer;
  first_lendable_ = 0;
  if (requested_) LendWanted();
  if (!offer.for_host_call || !any_wanted_by_callback_) return;
  // Copying a small variable costs far less than having the callback wait for the watcher again.
  for (Slot& slot : slots_) {
    if (privates_[slot.input].wanted_by_callback) Lend(slot);
  }
}

bool HeldVariables::LendToWaiters() {
  std::lock_guard lock(mutex_);
  bool wanted = true;
  if (offer_) {
    if (auto error = Attempt([&] { wanted = LendWanted(); })) error_ = error;
    return wanted;
  }
  return requested_ = absl::c_any_of(
             slots_, [](const Slot& slot) { return !slot.lent && HasWaiters(*slot.real->mu()); });
}

bool HeldVariables::LendWanted() {
  requested_ = false;
  bool wanted = false;
  for (size_t i = first_lendable_; i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    if (slot.lent || !HasWaiters(*slot.real->mu())) continue;
    wanted = true;
    if (offer_->for_host_call && slot.IsSmall())
      any_wanted_by_callback_ = privates_[slot.input].wanted_by_callback = true;
    Lend(slot);
  }
  // Who wants one variable often wants the next too.
  for (size_t i = first_lendable_; wanted && i < slots_.size(); ++i) {
    if (slots_[i].IsSmall()) Lend(slots_[i]);
  }
  return wanted;
}

void HeldVariables::Lend(Slot& slot) {
  const int64_t* const inputs = offer_->inputs.data;
  const size_t place = std::find(inputs, inputs + offer_->inputs.size, slot.input) - inputs;
  if (slot.lent || place == offer_->inputs.size) return;
  if (!slot.host_is_ahead) {
    const auto sizes = slot.shape.dim_sizes();
    const tf::Tensor copy = NewTensor(DTypeOf(slot.dtype), Shape(sizes.begin(), sizes.end()));
    if (offer_->stream && copy.TotalBytes() > 0) {
      offer_->stream->Fetch(copy.data(), offer_->buffers[place], copy.TotalBytes());
    } else {
      CopyBytes(copy.data(), offer_->buffers[place], copy.TotalBytes());
    }
    *slot.real->tensor() = Moved(context_, copy, tf::HOST_MEMORY, tf::DEVICE_MEMORY);
  }
  has_lent_ = slot.lent = slot.host_is_ahead = true;
  ++lent_count_;
  slot.real->mu()->unlock();
}

// The offer stays open meanwhile, for the variables after the one that is awaited: its holder may
// need those before it lets go.
void HeldVariables::TakeBack() {
  std::unique_lock lock(mutex_);
  for (size_t i = 0; lent_count_ > 0 && i < slots_.size(); ++i) {
    Slot& slot = slots_[i];
    first_lendable_ = i + 1;
    if (!slot.lent) continue;
    lock.unlock();
    LockAfterWaiters(*slot.real->mu());
    lock.lock();
    slot.lent = false;
    --lent_count_;
    const tf::Tensor& value = *slot.real->tensor();
    if (value.dtype() != slot.dtype || value.shape() != slot.shape) {
      throw InvalidArgument("While compiled code was using it, a variable of shape ",
                            slot.shape.DebugString(), " was given a value of shape ",
                            value.shape().DebugString());
    }
  }
  offer_.reset();
  if (error_) throw *error_;
}

void HeldVariables::Close() {
  std::lock_guard lock(mutex_);
  offer_.reset();
}

void HeldVariables::Refresh(int64_t input, void* buffer, bool lasting, Stream* stream) {
  Slot& slot = *absl::c_find_if(slots_, [&](const Slot& other) { return other.input == input; });
  if (!slot.host_is_ahead) return;
  const tf::Tensor value =
      Moved(context_, *slot.real->tensor(), tf::DEVICE_MEMORY, tf::HOST_MEMORY);
  if (stream && value.TotalBytes() > 0) {
    stream->Store(buffer, value.data(), value.TotalBytes());
  } else {
    CopyBytes(buffer, value.data(), value.TotalBytes());
  }
  slot.host_is_ahead = !lasting;
}

}  // namespace txo
