#include "cc/runtime/cuda/cuda_driver.h"

#include <dlfcn.h>

#include "cc/kernels/error.h"

namespace txo::cuda {

template <typename Pointer>
static Pointer Symbol(const char* name) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  void* symbol = library ? dlsym(library, name) : nullptr;
  if (!symbol) throw Error(Code::kFailedPrecondition, "Cannot load CUDA's driver: ", dlerror());
  return reinterpret_cast<Pointer>(symbol);
}

const Driver& driver() {
#define TXO_LOAD(symbol, ...) {#symbol, Symbol<int (*)(__VA_ARGS__)>(#symbol)},
  static const Driver loaded{TXO_CUDA_FUNCTIONS(TXO_LOAD)};
  return loaded;
}

void Check(const char* function, int result) {
  if (result == 0) return;
  const char* text = nullptr;
  Symbol<int (*)(int, const char**)>("cuGetErrorString")(result, &text);
  throw Error(result == kOutOfMemory ? Code::kResourceExhausted : Code::kInternal, function,
              " failed with CUDA error ", result, ": ", text ? text : "unknown");
}

}  // namespace txo::cuda
