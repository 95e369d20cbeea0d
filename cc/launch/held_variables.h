#ifndef TXO_LAUNCH_HELD_VARIABLES_H_
#define TXO_LAUNCH_HELD_VARIABLES_H_

#include "cc/launch/inner_call.h"
#include "cc/passes/variables.h"
#include "cc/runtime/lender.h"

namespace txo {

// Null unless the tensor is the handle of a variable on the context's device.
tf::core::RefCountPtr<tf::Var> VariableOf(tf::OpKernelContext* context, const tf::Tensor& handle);

// Locks a call's variables for as long as it runs, and gives the code that it runs private ones
// with the same values. That makes a driver's parts one step for other threads, and lets a program
// lend its variables, which TensorFlow's kernel would keep locked to its end.
class HeldVariables final : public Lender {
 public:
  // The private variables are costly to make, so one object serves call after call.
  class Pool {
   public:
    struct Releaser {
      Pool* pool;
      void operator()(HeldVariables* held) const;
    };
    using Hold = std::unique_ptr<HeldVariables, Releaser>;

    // Swaps the handles among `operands`. With `uses`, variables that are only read are shared with
    // other readers. Without, all are held alone, and can be lent.
    Hold Take(tf::OpKernelContext* context, Operands& operands,
              const std::vector<VariableUse>* uses);

   private:
    std::mutex mutex_;
    std::vector<std::unique_ptr<HeldVariables>> idle_;
  };

  bool requested() const override { return requested_; }
  bool has_lent() const override { return has_lent_; }
  void Open(const Offer& offer) override;
  void TakeBack() override;
  void Close() override;
  void Refresh(int64_t input, void* buffer, bool lasting, Stream* stream) override;

  // For the watcher's thread. Returns whether anyone was waiting.
  bool LendToWaiters();

 private:
  // What lasts from call to call, for one input.
  struct Private {
    tf::core::RefCountPtr<tf::Var> variable;
    tf::Tensor handle;
    bool wanted_by_callback = false;
  };

  struct Slot {
    int input;
    tf::core::RefCountPtr<tf::Var> real;
    VariableUse use;
    tf::DataType dtype = tf::DT_INVALID;
    tf::TensorShape shape = {};
    bool lent = false;  // It is unlocked.
    bool host_is_ahead =
        false;  // The real variable has the current value, and the program does not.

    bool IsSmall() const { return shape.num_elements() <= 1 << 14; }
  };

  void Acquire(tf::OpKernelContext* context, Operands& operands,
               const std::vector<VariableUse>* uses);
  void Release();
  Private& PrivateFor(int input, const tf::ResourceHandle& like);
  bool LendWanted();
  void Lend(Slot& slot);

  tf::OpKernelContext* context_ = nullptr;
  std::map<int, Private> privates_;
  bool lends_ = false, any_wanted_by_callback_ = false;
  std::atomic<bool> requested_ = false, has_lent_ = false;

  std::mutex mutex_;         // Between the watcher and the handlers, for all below.
  std::vector<Slot> slots_;  // In the order in which all of TensorFlow locks variables.
  std::optional<Offer> offer_;
  size_t first_lendable_ = 0;
  int lent_count_ = 0;
  std::optional<Error> error_;
};

}  // namespace txo

#endif  // TXO_LAUNCH_HELD_VARIABLES_H_
