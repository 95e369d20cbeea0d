#include "cc/runtime/ffi/ffi_call.h"

namespace txo {

static Array ArrayOf(const ffi::AnyBuffer& buffer) {
  Array array{{}, {buffer.dimensions().begin(), buffer.dimensions().end()}, buffer.untyped_data()};
  switch (buffer.element_type()) {
#define TXO_CASE(name, type, text, tensorflow, xla) \
  case ffi::DataType::xla:                          \
    array.dtype = DType::name;                      \
    break;
    TXO_DTYPES(TXO_CASE)
#undef TXO_CASE
    default:  // No lowering passes another type.
      break;
  }
  return array;
}

FfiCall::FfiCall(ffi::RemainingArgs args, ffi::RemainingRets results,
                 ffi::Span<const int64_t> options, std::string_view key, std::string_view origin,
                 bool has_token)
    : call{{}, {}, options.begin(), key, origin} {
  if (has_token) {
    token_in = args.get<ffi::AnyBuffer>(0)->typed_data<int64_t>();
    token_out = results.get<ffi::AnyBuffer>(0).value()->typed_data<int64_t>();
  }
  call.args.reserve(args.size());
  call.results.reserve(results.size() - has_token);
  for (size_t i = has_token; i < args.size(); ++i) {
    call.args.push_back(ArrayOf(args.get<ffi::AnyBuffer>(i).value()));
  }
  for (size_t i = has_token; i < results.size(); ++i) {
    call.results.push_back(ArrayOf(*results.get<ffi::AnyBuffer>(i).value()));
  }
}

}  // namespace txo
