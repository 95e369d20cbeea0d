#ifndef TXO_RUNTIME_LENDER_H_
#define TXO_RUNTIME_LENDER_H_

#include "cc/runtime/stream.h"

namespace txo {

// A view of a list attribute.
struct Integers {
  const int64_t* data = nullptr;
  size_t size = 0;
};

// Holds the variables of a running program, and lends them to the host.
//
// XLA keeps a variable's current value in a buffer of its own, so the variable stays locked while
// the program runs. Python code or another thread that the program waits for would hang on that
// lock. So each effect that may wait is given the buffers, and while it lasts, whoever asks for a
// variable gets a copy. The program takes the copy back before it next uses that variable.
class Lender {
 public:
  struct Offer {
    Integers inputs;  // Which of the function's inputs the buffers belong to.
    void* const* buffers;
    Stream* stream;  // Null if they are in host memory.
    bool for_host_call;
  };

  // Whether someone has been seen waiting since the last offer.
  virtual bool requested() const = 0;

  // Whether any variable has been lent in this run.
  virtual bool has_lent() const = 0;

  // The offer must stay valid until Close. The thread must be free to block.
  virtual void Open(const Offer& offer) = 0;
  // Waits until all that was lent has come back. Throws if a variable has changed its shape.
  virtual void TakeBack() = 0;
  virtual void Close() = 0;

  // If the host has had the variable, copies its value into `buffer`. A buffer that is not
  // `lasting` is dropped after use, so the next refresh has to copy again.
  virtual void Refresh(int64_t input, void* buffer, bool lasting, Stream* stream) = 0;

 protected:
  ~Lender() = default;
};

}  // namespace txo

#endif  // TXO_RUNTIME_LENDER_H_
