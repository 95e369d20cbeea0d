#ifndef TXO_OPS_PRIVATE_MEMBER_H_
#define TXO_OPS_PRIVATE_MEMBER_H_

// Defines `Type& Accessor(Class&)`, for a member that TensorFlow or XLA gives no way to reach. An
// explicit instantiation may name a private member.
#define TXO_PRIVATE_MEMBER(Accessor, Type, Class, member)            \
  Type& Accessor(Class& object);                                     \
  template <Type Class::* kMember>                                   \
  struct Accessor##Definition {                                      \
    friend Type& Accessor(Class& object) { return object.*kMember; } \
  };                                                                 \
  template struct Accessor##Definition<&Class::member>

#endif  // TXO_OPS_PRIVATE_MEMBER_H_
