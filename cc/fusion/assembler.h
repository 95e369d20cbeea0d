// Turns a graph of values into the steps of a row program.
#ifndef TXO_FUSION_ASSEMBLER_H_
#define TXO_FUSION_ASSEMBLER_H_

#include <map>
#include <vector>

#include "cc/kernels/row_program.h"

namespace txo::fusion {

// Values are known by their numbers. A reduction along rows ends a stage, since what uses it has to
// go over the rows again. Each stage has a section for rows and then one for elements.
class Assembler {
 public:
  int Read(const Place& place);
  int Constant(float value);
  int Apply(RowOp op, std::vector<int> operands);
  int With(RowOp op, int value, float constant) { return Apply(op, {value, Constant(constant)}); }
  int ReduceRows(RowOp op, int operand);  // With kAddTo, kMaxTo or kMinTo.

  // The place has the kind kElements, kRowNumbers or kColumnSums.
  void Write(int value, const Place& place);

  // Fills in what follows.
  void Finish();

  std::vector<RowStep> steps;
  std::vector<Place> places;
  int64_t element_cost = 0;

 private:
  struct Value {
    RowOp op;
    std::vector<int> operands;
    bool per_row;
    int stage;       // At first the earliest that could compute it, and later the one that does.
    int place = -1;  // Where it is, once it has been computed.
    int input = -1;  // For a value per row that has no operands, the place that it is made from.
    int uses = 0, first_use = INT32_MAX, last_use = 0;
  };

  // A step that takes a value out of the accumulator.
  struct Sink {
    RowOp op;
    int value, place, stage;
    int start = -1;  // For a reduction along rows, the value that it starts from.
  };

  int Add(Value value);
  int NewPlace(Place::Kind kind);
  void Step(RowOp op, int a = 0, int b = 0);
  void CountUses();
  void WriteSection(RowOp kind, int stage);
  void Compute(int value);
  void Keep(int value);
  int PlaceOf(int value);
  void Load(int value);
  void Release(int value);

  std::vector<Value> values_;
  std::vector<Sink> sinks_;
  std::map<uint32_t, int> constants_;
  std::vector<int> free_tiles_;
  int held_ = -1;  // The value in the accumulator.
};

}  // namespace txo::fusion

#endif  // TXO_FUSION_ASSEMBLER_H_
