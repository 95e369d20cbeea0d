#ifndef TXO_LOWERING_BACK_END_H_
#define TXO_LOWERING_BACK_END_H_

#include "cc/lowering/custom_call.h"
#include "cc/lowering/gathered_rows.h"

namespace txo {

// A SegmentProblem whose operands are static and agree in their bounds.
struct SegmentWork {
  Reduction reduction;
  GatheredRows rows;
  XlaOp ids;
  XlaOp count, data_rows;  // The live numbers of ids, and of rows that the indices may name.
  Extent segments;
  Shape shape;  // Of the result.
  bool clamp_indices = false;
};

// All that differs between devices. This class itself is plain HLO on a CPU; back_ends/ has the one
// that calls the CPU kernels, and the accelerators'. Each array op gives what its custom call in
// cc/runtime/ffi/targets.h gives.
class BackEnd {
 public:
  // If so, reading rows through their indices saves a copy. XLA fuses plain HLO by itself.
  virtual bool calls_own_kernels() const { return false; }

  // Also checks the ids and indices.
  virtual XlaOp SegmentReduce(Context& context, const SegmentWork& work) const;

  // Also checks the splits. The result is static.
  virtual XlaOp RowIds(Context& context, XlaOp splits, const Extent& rows) const;

  // The data has the shape [rows, shares, columns].
  virtual XlaOp RowDot(Context& context, XlaOp left, XlaOp left_indices, XlaOp right,
                       XlaOp right_indices, XlaOp count) const;

  virtual XlaOp ChangeRows(Context& context, RowChange change, XlaOp x, XlaOp rows, XlaOp indices,
                           XlaOp count, XlaOp values) const;

  // {`size` rows that start with the coordinates, the number of hits}. All hits must fit.
  virtual std::vector<XlaOp> Where(Context& context, XlaOp condition, int64_t size) const;
  virtual XlaOp WherePadded(Context& context, XlaOp condition, int64_t size, XlaOp fill) const;

  // Values that do not beat `worst`, NaN among them, count as `worst`. The result has any integer
  // type, and is invalid if the node has been folded to a constant instead.
  virtual XlaOp ArgExtreme(Context& context, XlaOp values, XlaOp worst, int axis,
                           bool minimum) const;

  // {count, values, positions, counts if the node has them}.
  virtual std::vector<XlaOp> Unique(Context& context, XlaOp input, DType index_type) const;

  // {count, `bound` values, positions}, for indices below `limit`.
  virtual std::vector<XlaOp> RankIndices(Context& context, XlaOp indices, int64_t bound,
                                         int64_t limit) const;

  // Fails the run unless all live `indices`, a scalar or a vector, are in [0, limit).
  virtual void CheckIndices(Context& context, const std::string& name, XlaOp indices,
                            XlaOp limit) const;

  // Whether the node's checks leave their failure in the token; see cc/runtime/device_token.h.
  virtual bool DefersChecks(Context& context) const {
    return NodeOf(context).attr().contains(kInLoopAttr);
  }

  virtual void PrepareEffect(Context&, CustomCall&) const {}

  // At the end of a loop's condition, which cannot return the token.
  virtual void BeforeDroppingToken(Context&) const {}

 protected:
  ~BackEnd() = default;
};

const BackEnd& BackEndOf(Context& context);

// Whether TF_XLA_OPS_PORTABLE asks for plain HLO in place of the plugin's CPU kernels.
bool IsPortable();

}  // namespace txo

#endif  // TXO_LOWERING_BACK_END_H_
