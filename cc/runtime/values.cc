#include "cc/runtime/values.h"

#include <algorithm>

namespace txo {

Memory& Memory::Heap() {
  struct HeapMemory final : Memory {
    std::shared_ptr<void> Allocate(int64_t bytes) override {
      return std::shared_ptr<char[]>(new char[bytes]);
    }
  };
  static HeapMemory heap;
  return heap;
}

bool AreNumeric(const std::vector<Array>& values) {
  return std::all_of(values.begin(), values.end(),
                     [](const Array& value) { return IsNumeric(value.dtype); });
}

static int64_t AlignedBytes(const Array& value) { return CeilDiv(value.bytes(), 16) * 16; }

int64_t BytesOf(const std::vector<Array>& values) {
  int64_t bytes = 0;
  for (const Array& value : values) bytes += AlignedBytes(value);
  return bytes;
}

static Message Rehoused(std::vector<Array> values, Memory& memory, bool copy) {
  Message message{std::move(values), nullptr, &memory};
  message.owner = memory.Allocate(message.bytes());
  char* next = static_cast<char*>(message.owner.get());
  for (Array& value : message.values) {
    if (copy) CopyBytes(next, value.data, value.bytes());
    value.data = next;
    next += AlignedBytes(value);
  }
  return message;
}

Message Message::Like(std::vector<Array> values, Memory& memory) {
  return Rehoused(std::move(values), memory, false);
}

Message Message::CopyOf(std::vector<Array> values, Memory& memory) {
  return Rehoused(std::move(values), memory, true);
}

bool Spec::Allows(const Array& value) const {
  const auto allows = [](int64_t size, int64_t actual) { return size < 0 || size == actual; };
  return dtype == value.dtype &&
         (any_rank ||
          std::equal(shape.begin(), shape.end(), value.shape.begin(), value.shape.end(), allows));
}

bool Spec::IsStatic() const { return !any_rank && SmallestShape() == shape; }

Shape Spec::SmallestShape() const {
  Shape smallest = shape;
  for (int64_t& size : smallest) size = std::max<int64_t>(size, 0);
  return smallest;
}

bool FitsSpecs(const std::vector<Spec>& specs, const std::vector<Array>& values) {
  return std::equal(specs.begin(), specs.end(), values.begin(), values.end(),
                    [](const Spec& spec, const Array& value) { return spec.Allows(value); });
}

std::string SpecsText(const std::vector<Spec>& specs) {
  std::string text;
  for (const Spec& spec : specs) {
    const char* dtype = IsNumeric(spec.dtype)   ? NameOf(spec.dtype)
                        : spec.dtype == kString ? "string"
                                                : "variant";
    text +=
        Concat(text.empty() ? "" : ", ", dtype, spec.any_rank ? "[...]" : ShapeText(spec.shape));
  }
  return "(" + text + ")";
}

std::vector<Spec> SpecsOf(const std::vector<Array>& values, size_t first) {
  std::vector<Spec> specs;
  specs.reserve(values.size());
  for (size_t i = first; i < values.size(); ++i)
    specs.push_back({values[i].dtype, values[i].shape});
  return specs;
}

void CheckSpecs(const std::vector<Spec>& specs, const std::vector<Array>& values,
                std::string_view what) {
  if (FitsSpecs(specs, values)) return;
  throw InvalidArgument(what, " expected ", SpecsText(specs), " but got ",
                        SpecsText(SpecsOf(values)));
}

static void CopyFromAxis(const Array& from, const char* source, const Array& to, char* target,
                         const Shape& live, size_t axis) {
  const int64_t element = SizeOf(from.dtype), row = Volume(live, axis + 1) * element;
  const int64_t from_row = Volume(from.shape, axis + 1) * element;
  const int64_t to_row = Volume(to.shape, axis + 1) * element;
  if (from_row == row && to_row == row)
    return CopyBytes(target, source, Volume(live, axis) * element);
  for (int64_t i = 0; i < live[axis]; ++i) {
    CopyFromAxis(from, source + i * from_row, to, target + i * to_row, live, axis + 1);
  }
}

void CopyCorner(const Array& from, const Array& to, const Shape& live) {
  CopyFromAxis(from, from.as<char>(), to, to.as<char>(), live, 0);
}

}  // namespace txo
