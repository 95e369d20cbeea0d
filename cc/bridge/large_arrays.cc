#include "cc/bridge/large_arrays.h"

#include <map>
#include <mutex>
#include <utility>

#include "cc/runtime/pages.h"
#include "cc/runtime/workspace.h"

namespace txo {
namespace {

struct Block {
  std::unique_ptr<Workspace> memory;
  size_t bytes;
};

// By the address that NumPy has. It allocates without the GIL too.
std::mutex blocks_mutex;
auto& blocks = *new std::map<void*, Block>;

thread_local const std::vector<Array>* buffers_to_match = nullptr;
thread_local size_t next_to_match = 0;

const PyDataMemAllocator& Stock() {
  static auto* handler = static_cast<PyDataMem_Handler*>(
      PyCapsule_GetPointer(PyDataMem_DefaultHandler, "mem_handler"));
  return handler->allocator;
}

// Buffers of one size take turns, as a callback tends to make its results in their order.
const Array* BufferOfSize(size_t bytes) {
  if (int64_t(bytes) < kLeastBytesToSwap || !buffers_to_match) return nullptr;
  for (size_t tried = 0; tried < buffers_to_match->size(); ++tried) {
    const Array& buffer = (*buffers_to_match)[next_to_match++ % buffers_to_match->size()];
    if (buffer.bytes() == int64_t(bytes)) return &buffer;
  }
  return nullptr;
}

void* Allocate(void*, size_t bytes) {
  const Array* buffer = BufferOfSize(bytes);
  if (!buffer) return Stock().malloc(Stock().ctx, bytes);
  void* data = nullptr;
  Attempt([&] {
    const size_t room = bytes + PageBytes();
    auto memory = std::make_unique<Workspace>(room, room);
    void* start = memory->data() + reinterpret_cast<uintptr_t>(buffer->data) % PageBytes();
    std::lock_guard lock(blocks_mutex);
    blocks[start] = {std::move(memory), bytes};
    data = start;
  });
  return data;
}

void* AllocateZeros(void*, size_t count, size_t size) {
  return Stock().calloc(Stock().ctx, count, size);
}

// 0 for memory of NumPy's own.
size_t BytesOfBlock(void* data) {
  std::lock_guard lock(blocks_mutex);
  const auto block = blocks.find(data);
  return block == blocks.end() ? 0 : block->second.bytes;
}

void Free(void*, void* data, size_t bytes) {
  if (std::lock_guard lock(blocks_mutex); blocks.erase(data)) return;
  Stock().free(Stock().ctx, data, bytes);
}

void* Reallocate(void*, void* data, size_t bytes) {
  const size_t old_bytes = BytesOfBlock(data);
  if (old_bytes == 0) return Stock().realloc(Stock().ctx, data, bytes);
  void* moved = Stock().realloc(Stock().ctx, nullptr, bytes);
  if (!moved) return nullptr;
  CopyBytes(moved, data, std::min(bytes, old_bytes));
  Free(nullptr, data, old_bytes);
  return moved;
}

PyDataMem_Handler handler{"tf_xla_ops", 1, {nullptr, Allocate, AllocateZeros, Reallocate, Free}};

}  // namespace

Matching MatchPagesOf(const std::vector<Array>& buffers) {
  static PyObject* allocator = (Stock(), PyCapsule_New(&handler, "mem_handler", nullptr));
  next_to_match = 0;
  return {PyDataMem_SetHandler(allocator), std::exchange(buffers_to_match, &buffers)};
}

void StopMatching(const Matching& matching) {
  buffers_to_match = matching.outer_buffers;
  PyObject* raised = PyErr_GetRaisedException();
  if (matching.outer_allocator) Py_XDECREF(PyDataMem_SetHandler(matching.outer_allocator));
  Py_XDECREF(matching.outer_allocator);
  PyErr_SetRaisedException(raised);
}

bool HasMatchedPages(PyObject* object) {
  auto* array = reinterpret_cast<PyArrayObject*>(object);
  return PyArray_CheckExact(object) && PyArray_CHKFLAGS(array, NPY_ARRAY_OWNDATA) &&
         BytesOfBlock(PyArray_DATA(array)) > 0;
}

}  // namespace txo
