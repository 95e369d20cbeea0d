#ifndef TXO_PASSES_COUNTED_LOOPS_H_
#define TXO_PASSES_COUNTED_LOOPS_H_

#include "cc/passes/functions.h"

namespace txo {

// The names of the conditions of loops whose number of turns no failure can change: it follows from
// constants, shapes and the flat function's arguments alone.
std::set<std::string> CountingConditions(Functions& flat);

}  // namespace txo

#endif  // TXO_PASSES_COUNTED_LOOPS_H_
