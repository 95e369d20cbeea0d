// The arrays that cross between compiled code, queues and host calls.
#ifndef TXO_RUNTIME_VALUES_H_
#define TXO_RUNTIME_VALUES_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cc/kernels/array.h"
#include "cc/kernels/error.h"

namespace txo {

// Uncompiled kernels also pass these, which XLA and the loops in cc/kernels never see. They have
// no SizeOf. The elements of the first are std::string_view, and of the second TensorFlow's.
inline constexpr DType kString = DType(std::size(kDTypeNames));
inline constexpr DType kVariant = DType(std::size(kDTypeNames) + 1);

constexpr bool IsNumeric(DType dtype) { return dtype < kString; }
bool AreNumeric(const std::vector<Array>& values);

// Receives the results of a host call.
class Sink {
 public:
  virtual ~Sink() = default;
  // From here on, the callee no longer reads the call's arguments.
  virtual void ArgumentsCopied() {}
  // Copies `values`, or throws if they are not what is expected.
  virtual void Write(const std::vector<Array>& values) = 0;
};

// A kind of host memory, for any thread and for the life of the process.
class Memory {
 public:
  virtual std::shared_ptr<void> Allocate(int64_t bytes) = 0;
  static Memory& Heap();

 protected:
  ~Memory() = default;
};

int64_t BytesOf(const std::vector<Array>& values);

// Arrays, and whatever keeps their memory alive.
struct Message {
  std::vector<Array> values;
  std::shared_ptr<void> owner;
  Memory* memory = nullptr;  // Null if the arrays are someone else's.

  int64_t bytes() const { return BytesOf(values); }

  // For numeric arrays. The first gives uninitialised ones of the same dtypes and shapes.
  static Message Like(std::vector<Array> values, Memory& memory);
  static Message CopyOf(std::vector<Array> values, Memory& memory = Memory::Heap());
};

class MessageSink : public Sink {
 public:
  void Write(const std::vector<Array>& values) override { message = Message::CopyOf(values); }

  Message message;
};

// A dtype and a shape, in which a negative size stands for any.
struct Spec {
  DType dtype;
  Shape shape;
  bool any_rank = false;

  bool Allows(const Array& value) const;
  bool IsStatic() const;
  // With 0 for each unknown size.
  Shape SmallestShape() const;
};

// Throws "<what> expected (float32[2]) but got (int32[3])" unless the values fit the specs.
void CheckSpecs(const std::vector<Spec>& specs, const std::vector<Array>& values,
                std::string_view what);
bool FitsSpecs(const std::vector<Spec>& specs, const std::vector<Array>& values);
std::string SpecsText(const std::vector<Spec>& specs);
std::vector<Spec> SpecsOf(const std::vector<Array>& values, size_t first = 0);

// Copies the leading corner of shape `live` between arrays of the same rank and dtype. This is how
// the padding of dynamic dimensions is added and removed.
void CopyCorner(const Array& from, const Array& to, const Shape& live);

}  // namespace txo

#endif  // TXO_RUNTIME_VALUES_H_
