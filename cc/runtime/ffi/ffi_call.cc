#include "cc/runtime/ffi/ffi_call.h"

#include "cc/runtime/device_token.h"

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

void ReadAttribute(const ffi::Dictionary& attributes, std::string_view name, Integers& value) {
  if (!attributes.contains(name)) return;
  ffi::Span<const int64_t> list;
  ReadAttribute(attributes, name, list);
  value = {list.begin(), list.size()};
}

FfiCall::FfiCall(ffi::RemainingArgs args, ffi::RemainingRets results,
                 const ffi::Dictionary& attributes, bool has_token) {
  if (has_token) {
    token_in = args.get<ffi::AnyBuffer>(0)->typed_data<int64_t>();
    token_out = results.get<ffi::AnyBuffer>(0).value()->typed_data<int64_t>();
    has_wide_token = args.get<ffi::AnyBuffer>(0)->dimensions().size() > 0;
    ReadAttribute(attributes, "origin", call.origin);
    ReadAttribute(attributes, "variables", call.variable_inputs);
  }
  const size_t first_variable = args.size() - call.variable_inputs.size;
  call.args.reserve(first_variable - has_token);
  call.variables.reserve(call.variable_inputs.size);
  call.results.reserve(results.size() - has_token);
  for (size_t i = has_token; i < first_variable; ++i) {
    call.args.push_back(ArrayOf(args.get<ffi::AnyBuffer>(i).value()));
  }
  for (size_t i = first_variable; i < args.size(); ++i) {
    call.variables.push_back(args.get<ffi::AnyBuffer>(i)->untyped_data());
  }
  for (size_t i = has_token; i < results.size(); ++i) {
    call.results.push_back(ArrayOf(*results.get<ffi::AnyBuffer>(i).value()));
  }
}

int64_t FfiCall::TakeToken() const {
  if (has_wide_token) reinterpret_cast<const DeviceToken*>(token_in)->Report();
  return *token_in;
}

void FfiCall::GiveToken(int64_t token) const {
  token_out[0] = has_wide_token ? *token_in : token;
  if (has_wide_token) token_out[1] = token ? 0 : -1;
}

void ServeRefresh(Run* run, ffi::RemainingRets results, const ffi::Dictionary& attributes,
                  Stream* stream) {
  if (!run || run->error || !run->lender->has_lent()) return;
  run->error = Attempt([&] {
    const auto refresh = AttributesOf<target::Refresh>(attributes);
    void* buffer = results.get<ffi::AnyBuffer>(1).value()->untyped_data();
    run->lender->Refresh(refresh.input, buffer, refresh.lasting, stream);
  });
}

}  // namespace txo
